package cli

import (
	"strings"
	"testing"
)

func TestACommandIsNamedForWhatItServes(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /srv": "filesystem",
		"npx @playwright/mcp@latest":                                    "playwright",
		"uvx --from git+https://example.com/x mcp-server-git":           "git",
		"python3.12 -m mcp_server_time":                                 "time",
		"node /opt/weather-mcp/dist/index.js":                           "weather",
		"docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server":  "github",
		"./server": "server",
	} {
		if got := serverName(strings.Fields(command)); got != want {
			t.Errorf("%s is named %q, want %q", command, got, want)
		}
	}
}
