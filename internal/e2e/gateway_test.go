package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestGatewayBridgesErasAndTransports(t *testing.T) {
	for _, clientEra := range gatewayEras {
		for _, serverEra := range gatewayEras {
			for _, transport := range []string{"stdio", "http"} {
				t.Run(clientEra+" to "+serverEra+" over "+transport, func(t *testing.T) {
					u := newUser(t, gatewayAllow+"servers: {shop: "+gatewayUpstream(t, serverEra, transport)+"}")
					c := gatewayConnect(t, clientEra, u.gatewayTransport(transport))
					if hello := c.InitializeResult(); hello.ServerInfo.Name != "shop" || hello.Instructions != "Be brief." {
						t.Errorf("the server is introduced as %+v", hello)
					}
					if tools := c.tools(); len(tools) != 7 {
						t.Errorf("three pages and writ_repeat gave %q", tools)
					}
					gatewayRunsOnce(c)
					gatewayRelays(c, u)
					gatewayWithholds(c, u)
					u.run("verify")
				})
			}
		}
	}
}

func gatewayRunsOnce(c *gatewayClient) {
	order := map[string]any{"region": "Zürich"}
	id := c.expect("pay", order, "done", "payment 1")
	c.expect("pay", order, "replayed", "payment 1")
	c.expect("writ_repeat", map[string]any{"id": id}, "done", "payment 2")
	c.expect("greet", nil, "done", "hello world again")
	c.expect("resources/read", map[string]any{"uri": "shop://hours"}, "error", "unknown tool")
	c.expect("pey", nil, "error", `did you mean "pay"`)
}

func gatewayRelays(c *gatewayClient, u *user) {
	t, ctx := c.t, c.t.Context()
	if read, err := c.ReadResource(ctx, &sdk.ReadResourceParams{URI: "shop://hours"}); err != nil || read.Contents[0].Text != "nine to five" {
		t.Errorf("read: %v, %v", read, err)
	}
	if log := u.run("log", "--json"); !strings.Contains(log, "shop.resources/read") {
		t.Errorf("the read is not in the log:\n%s", log)
	}
	if prompt, err := c.GetPrompt(ctx, &sdk.GetPromptParams{Name: "haggle"}); err != nil || prompt.Description != "a bargain" {
		t.Errorf("prompt: %v, %v", prompt, err)
	}

	hanging, cancel := context.WithCancel(ctx)
	go c.call(hanging, "hang", nil)
	c.hears("hanging")
	cancel()
	gatewayAwait(t, "the cancellation", func() bool {
		_, _, text := c.call(ctx, "work", nil)
		return strings.Contains(text, "cancelled 1")
	})

	if err := c.Subscribe(ctx, &sdk.SubscribeParams{URI: "shop://hours"}); err != nil {
		t.Fatal(err)
	}
	gatewayAwait(t, "news of the resource", func() (heard bool) {
		for c.call(ctx, "work", nil); len(c.news) > 0; {
			heard = <-c.news == "shop://hours" || heard
		}
		return heard
	})
}

func gatewayWithholds(c *gatewayClient, u *user) {
	c.expect("redefine", nil, "done", "")
	c.hears("tools changed")
	if slices.Contains(c.tools(), "pay") {
		c.t.Error("a changed tool is still offered")
	}
	c.expect("pay", nil, "denied", "accept")
	u.run("tools", "accept", "shop.pay")
	c.hears("tools changed")
	c.expect("pay", nil, "done", "payment 3")
}

func TestGatewayHoldsACallUntilItIsApproved(t *testing.T) {
	u := newUser(t, "servers: {shop: "+gatewayUpstream(t, legacyEra, "http")+"}")
	c := gatewayConnect(t, "2025-06-18", u.gatewayTransport("http"))
	answered := make(chan string)
	go func() { answered <- c.expect("pay", nil, "done", "payment 1") }()
	c.hears("writ approve")
	id := u.gatewayPending("shop.pay")
	u.run("approve", id)
	if got := <-answered; got != id {
		t.Errorf("%s was approved, and %s ran", id, got)
	}
}

func TestGatewayKeepsARequestAcrossARestart(t *testing.T) {
	u := newUser(t, "hold: 0s\nservers: {shop: "+gatewayUpstream(t, modernEra, "http")+"}")
	first := gatewayConnect(t, "2025-03-26", u.gatewayTransport("stdio"))
	id := first.expect("pay", nil, "pending", "writ approve")
	_ = first.Close()
	u.run("approve", id)
	second := gatewayConnect(t, modernEra, u.gatewayTransport("stdio"))
	second.expect("pay", nil, "done", "payment 1")
	second.expect("pay", nil, "replayed", "payment 1")
}

func TestGatewayServesTheRestWhileOneServerIsMissing(t *testing.T) {
	program, late := playing("gateway-sdk", legacyEra), filepath.Join(t.TempDir(), "late")
	u := newUser(t, gatewayAllow+"servers: {shop: "+gatewayUpstream(t, modernEra, "http")+
		", late: "+gatewayCommand(append([]string{late}, program[1:]...))+", dead: "+gatewayCommand(playing("gateway-raw", "die"))+"}")
	c := gatewayConnect(t, legacyEra, u.gatewayTransport("stdio"))
	tools := c.tools()
	for _, name := range tools {
		if !regexp.MustCompile(`^(shop__[\w-]{1,46}|writ_repeat)$`).MatchString(name) {
			t.Errorf("a tool is named %q", name)
		}
	}
	c.expect(tools[0], nil, "done", "odd")
	c.expect("shop__pay", map[string]any{"region": "north"}, "done", "payment 1")
	c.expect("dead__pay", nil, "error", "no licence")
	if read, err := c.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "shop://hours"}); err != nil || len(read.Contents) != 1 {
		t.Errorf("read: %v, %v", read, err)
	}
	completion, err := c.Complete(t.Context(), &sdk.CompleteParams{Ref: &sdk.CompleteReference{Type: "ref/prompt", Name: "shop__haggle"}, Argument: sdk.CompleteParamsArgument{Name: "price"}})
	if err != nil || !slices.Equal(completion.Completion.Values, []string{"haggle"}) {
		t.Errorf("completion: %v, %v", completion, err)
	}

	if err := os.Symlink(program[0], late); err != nil {
		t.Fatal(err)
	}
	c.hears("tools changed")
	c.expect("late__pay", nil, "done", "payment 1")
}

func TestGatewayTellsTwoAccountsFromTwoNamesForOne(t *testing.T) {
	at := strings.TrimSuffix(gatewayUpstream(t, modernEra, "http"), "}")
	u := newUser(t, gatewayAllow+"servers: {mine: "+at+"}, alias: "+at+"}, theirs: "+at+", headers: {Account: two}}}")
	c := gatewayConnect(t, modernEra, u.gatewayTransport("stdio"))
	c.expect("mine__pay", nil, "done", "payment 1")
	c.expect("alias__pay", nil, "replayed", "payment 1")
	c.expect("theirs__pay", nil, "done", "payment 2")
}
