package e2e

import (
	"strings"
	"testing"
)

func TestGatewayAsksInTheAgentsWindow(t *testing.T) {
	for _, era := range gatewayEras {
		t.Run(era, func(t *testing.T) {
			u := newUser(t, "servers: {shop: "+gatewayUpstream(t, modernEra, "stdio")+"}")
			c := gatewayConnect(t, era, u.gatewayTransport("stdio"))
			to := func(region string) any { return map[string]any{"region": region} }
			c.decisions <- "approve"
			c.expect("pay", to("north\u202e"), "done", "payment 1")
			gatewayHas(t, "the form", <-c.forms, "shop.pay", `north\u202e`, "no rule allows it")
			c.decisions <- "deny"
			c.expect("pay", to("south"), "denied", "not today")
			c.decisions <- "allow this tool for this session"
			c.expect("pay", to("east"), "done", "payment 2")
			c.expect("pay", to("west"), "done", "payment 3")
			c.decisions <- "allow this server for this session"
			c.expect("greet", nil, "done", "hello world")
			if len(c.forms) != 3 {
				t.Errorf("%d more forms were shown, want 3", len(c.forms))
			}

			// The grants were for that session alone, and a declined form decides nothing.
			u.configure("hold: 200ms\nservers: {shop: " + gatewayUpstream(t, modernEra, "stdio") + "}")
			c = gatewayConnect(t, era, u.gatewayTransport("stdio"))
			c.expect("pay", to("up"), "pending", "")
			<-c.forms
			if c.expect("pay", to("up"), "pending", ""); len(c.forms) > 0 {
				t.Error("the person was asked twice")
			}
		})
	}
}

func TestGatewayShowsNoFormWhereNoReviewerIsKnownToSeeIt(t *testing.T) {
	u := newUser(t, "hold: 200ms\nservers: {shop: "+gatewayUpstream(t, modernEra, "stdio")+"}")
	for transport, u := range map[string]*user{"http": u, "stdio": u.apiWith("CODEX_THREAD_ID=1")} {
		c := gatewayConnect(t, modernEra, u.gatewayTransport(transport))
		c.decisions <- "approve"
		c.expect("pay", nil, "pending", "")
	}
}

func TestGatewayTakesADecisionAfterTheHoldAndWithdrawsAStaleForm(t *testing.T) {
	u := newUser(t, "hold: 100ms")
	p := u.gatewayPipe()
	p.expect(strings.Replace(gatewayInitialize, `"capabilities":{}`, `"capabilities":{"elicitation":{}}`, 1), "serverInfo")
	hold := func(tool string) {
		gatewayHas(t, tool, p.expect(gatewayCall(tool, ""))+p.expect(""), "elicitation/create", `"status":"pending"`)
	}
	hold("echo")
	_, _ = p.in.Write([]byte(`{"jsonrpc":"2.0","id":1,"result":{"action":"accept","content":{"decision":"approve"}}}` + "\n"))
	gatewayAwait(t, "the approval", func() bool { return strings.Contains(u.run("log", "--json"), `"status":"approved"`) })
	p.expect(gatewayCall("echo", ""), `"status":"done"`)

	hold("task")
	u.run("deny", u.gatewayPending("raw.task"))
	p.expect("", "notifications/cancelled", `"requestId":2`)
}
