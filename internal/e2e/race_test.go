package e2e

import (
	"fmt"
	"sync"
	"testing"
)

func TestRacersMakeOneEffect(t *testing.T) { raceForOneEffect(t, "") }

// raceForOneEffect sets 64 callers in 8 processes on each thing that only one can have.
func raceForOneEffect(t *testing.T, store string) {
	b := newTill(t, store)
	var gateways [8]*tillClient
	var started sync.WaitGroup
	for i := range gateways {
		gateways[i] = b.launch(b.command("mcp"))
		started.Go(func() { gateways[i].greet() })
	}
	started.Wait()
	race := func(prize, losers string, call func(c *tillClient, caller int) tillAnswer) {
		before, start := len(b.effects), make(chan struct{})
		var answers [64]tillAnswer
		var callers sync.WaitGroup
		for i := range answers {
			callers.Go(func() {
				<-start
				answers[i] = call(gateways[i%len(gateways)], i)
			})
		}
		close(start)
		callers.Wait()
		b.audit()
		statuses := map[string]int{}
		for _, answer := range answers {
			if statuses[answer.Status]++; answer.Status != "done" && answer.Status != losers {
				t.Errorf("%s: a caller got %q", prize, answer.text)
			}
		}
		if effects := len(b.effects) - before; effects != 1 || statuses["done"] != 1 {
			t.Errorf("%s: %d effects, and the callers got %v", prize, effects, statuses)
		}
	}

	race("one key", "replayed", func(c *tillClient, _ int) tillAnswer { return c.call("pay", "keyed", true) })
	race("one call", "replayed", func(c *tillClient, _ int) tillAnswer { return c.call("pay", "plain", false) })
	b.approveWire("approved")
	race("one approval", "replayed", func(c *tillClient, _ int) tillAnswer { return c.call("wire", "approved", false) })
	gateways[0].call("mint", "first", false)
	gateways[1].call("mint", "second", false)
	race("the last unit", "denied", func(c *tillClient, caller int) tillAnswer { return c.call("mint", fmt.Sprint(caller), false) })
}
