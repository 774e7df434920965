package simulation

import (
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

func TestPlantedFaultsAreCaught(t *testing.T) {
	// The search starts at a seed whose mix suits the fault, only to be quick.
	for planted, want := range map[plant]struct {
		broken promise
		from   uint64
	}{
		hidesEpoch: {authorised, 17}, hidesClaims: {atMostOnce, 0}, hidesStep: {atMostOnce, 6}, hidesSpending: {authorised, 35},
		buriesTheGone: {truthful, 9}, sendsTwice: {atMostOnce, 0}, deniesSending: {truthful, 0},
		stalePreState: {asApproved, 13}, staleListing: {asApproved, 0},
	} {
		t.Run(string(planted), func(t *testing.T) {
			for seed := want.from; seed < want.from+300; seed++ {
				if b := play(t, seed, episodeSteps, planted).model.broken; b != nil && b.promise == want.broken {
					t.Logf("caught by seed %d", seed)
					return
				}
			}
			t.Fatalf("the model never saw %q broken", want.broken)
		})
	}
}
