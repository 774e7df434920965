package config

import (
	"strings"
	"testing"
)

func TestPresetsLieBeneathTheUsersTools(t *testing.T) {
	for server, repeatable := range map[string]bool{
		`{command: [npx, -y, "@playwright/mcp@latest"]}`:                             true,
		`{command: [node, /app/node_modules/@playwright/mcp/cli.js]}`:                true,
		`{command: ['C:\npm\playwright-mcp.cmd']}`:                                   true,
		`{command: [docker, run, -i, "mcr.microsoft.com/playwright/mcp:latest"]}`:    true,
		`{url: "http://localhost:8931/mcp", preset: playwright}`:                     true,
		`{command: [npx, "@playwright/mcp-fork"]}`:                                   false,
		`{command: [npx, "@playwright/mcp"], preset: none}`:                          false,
		`{command: [npx, "@playwright/mcp"], tools: {"*": {repeatable: false}}}`:     false,
		`{command: [npx, "@playwright/mcp"], tools: {browser_click: {timeout: 1s}}}`: true,
	} {
		c, err := Parse("writ.yaml", []byte("servers: {web: "+server+"}"))
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Tool(c.Server("web"), "browser_click").Repeatable; (got != nil && *got) != repeatable {
			t.Errorf("%s: repeatable should be %t", server, repeatable)
		}
	}
}

func TestAMisspeltPresetIsAnError(t *testing.T) {
	if _, err := Parse("writ.yaml", []byte("servers: {web: {preset: playwrght}}")); err == nil || !strings.Contains(err.Error(), "playwright") {
		t.Errorf("got %v", err)
	}
}
