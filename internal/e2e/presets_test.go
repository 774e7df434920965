package e2e

import (
	"context"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() {
	roles["preset-browser"] = func([]string) {
		server := sdk.NewServer(&sdk.Implementation{Name: "browser", Version: "1"}, nil)
		server.AddTool(&sdk.Tool{Name: "browser_click", InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return new(sdk.CallToolResult), nil
			})
		_ = server.Run(context.Background(), &sdk.StdioTransport{})
	}
}

func TestPresetAppliesToACommandLineServer(t *testing.T) {
	for word, second := range map[string]string{"@playwright/mcp@latest": "done", "another-package": "replayed"} {
		agent := startSecretAgent(newUser(t, `rules: [{tool: "*", then: allow}]`), append([]string{"--"}, playing("preset-browser", word)...)...)
		for _, want := range []string{"done", second} {
			if told, _, status := agent.call("browser_click", `{}`); status != want {
				t.Errorf("with %s, a click should be %s: %s", word, want, told)
			}
		}
	}
}
