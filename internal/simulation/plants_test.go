package simulation

import (
	"slices"
	"testing"

	"writ/internal/ledger"
)

// plant is a deliberate bug beneath the engines, which the model has to notice.
type plant string

const (
	hidesEpoch    plant = "the commit does not see the epoch move"
	hidesClaims   plant = "the commit does not see a rival's claim"
	hidesStep     plant = "the commit does not see the action move"
	hidesSpending plant = "the commit does not see what was spent"
	buriesTheGone plant = "a node that is cut off is called dead"
	sendsTwice    plant = "the adapter sends twice"
	deniesSending plant = "the adapter calls a lost call unsent"
	stalePreState plant = "the pre-state comes from a cache"
	staleListing  plant = "the tool's definition comes from a cache"
)

func (p plant) check(c *ledger.Commit) func(*ledger.Seen) error {
	return func(seen *ledger.Seen) error {
		e := c.Appends[0].Entry
		switch {
		case p == hidesEpoch && e.Lease != nil:
			seen.Epoch = e.Lease.Epoch
		case p == hidesClaims && c.Check(seen) != nil:
			clear(seen.Claims)
		case p == hidesStep && e.Lease != nil:
			seen.Appends[0].Step = e.Step - 1
		case p == hidesSpending:
			clear(seen.Spent)
		}
		return c.Check(seen)
	}
}

func (p plant) liveness(l ledger.Liveness) ledger.Liveness {
	if p == buriesTheGone {
		return ledger.Dead
	}
	return l
}

// hunt is the promise that a plant breaks, and the tool and the moves that bring that out soonest.
type hunt struct {
	broken promise
	tool   string
	moves  []move
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	adopt, approve := move{60, (*world).adopt}, move{120, (*world).approve}
	for planted, hunt := range map[plant]hunt{
		hidesEpoch:    {authorised, "pay", []move{adopt, {30, (*world).halt}, {30, (*world).replaceToken}}},
		hidesClaims:   {atMostOnce, "pay", []move{adopt}},
		hidesStep:     {atMostOnce, "pay", []move{adopt, approve}},
		hidesSpending: {authorised, "mint", []move{adopt}},
		buriesTheGone: {truthful, "ship", []move{adopt, {30, (*world).partition}, {60, (*world).recover}}},
		sendsTwice:    {atMostOnce, "pay", []move{adopt}},
		deniesSending: {truthful, "pay", []move{adopt}},
		stalePreState: {asApproved, "set", []move{adopt, approve, {20, (*world).changeBalance}}},
		staleListing:  {asApproved, "set", []move{adopt, approve, {20, (*world).redefine}}},
	} {
		t.Run(string(planted), func(t *testing.T) {
			for seed := range uint64(30) {
				attempt := func(p plant) *breach {
					return play(t, seed, func(w *world) {
						w.plant, w.temper = p, temper{weighted(slices.Concat(steadyMoves, hunt.moves)), []string{hunt.tool}, 1}
					}).model.broken
				}
				if b := attempt(planted); b != nil && b.promise == hunt.broken {
					if b := attempt(""); b != nil {
						t.Fatalf("seed %d breaks %q with nothing planted: %s", seed, b.promise, b.detail)
					}
					return
				}
			}
			t.Fatalf("the model never saw %q broken", hunt.broken)
		})
	}
}
