package simulation

import (
	"errors"

	"writ/internal/ledger"
	"writ/internal/record"
)

var errOutage = errors.New("the ledger is out of reach")

// faultyLedger is a node's way to the real ledger. Settings has no boundary, as the engine holds a lock over it.
type faultyLedger struct {
	*ledger.Ledger
	node *node
}

func (l faultyLedger) reach(boundary ...string) bool {
	n := l.node
	return n.pause(boundary...) && !n.cutOff && (n == n.w.console || !n.w.chance(0.3))
}

func read[T any](l faultyLedger, look func() (T, error), boundary ...string) (value T, err error) {
	if !l.reach(boundary...) {
		return value, errOutage
	}
	return look()
}

func (l faultyLedger) Glance(s record.Session) (ledger.Glance, error) {
	return read(l, func() (ledger.Glance, error) { return l.Ledger.Glance(s) }, "glance", s.Name)
}

func (l faultyLedger) Claimed(claims []ledger.Claim) ([]string, error) {
	return read(l, func() ([]string, error) { return l.Ledger.Claimed(claims) }, "claimed")
}

func (l faultyLedger) Spent(a ledger.Account) (int64, error) {
	return read(l, func() (int64, error) { return l.Ledger.Spent(a) }, "spent")
}

func (l faultyLedger) Step(id string) (int, error) {
	return read(l, func() (int, error) { return l.Ledger.Step(id) }, "step", id)
}

func (l faultyLedger) Action(id string) (*record.Action, error) {
	return read(l, func() (*record.Action, error) { return l.Ledger.Action(id) }, "action", id)
}

func (l faultyLedger) Node() (string, error) { return l.node.id, nil }

// Liveness adds what only PostgreSQL says: that a node is gone, and may yet send.
func (l faultyLedger) Liveness(id string) (ledger.Liveness, error) {
	return read(l, func() (ledger.Liveness, error) {
		for _, n := range l.node.w.nodes {
			if n.id == id && n.cutOff {
				return l.node.w.plant.liveness(ledger.Gone), nil
			}
		}
		return l.Ledger.Liveness(id)
	}, "liveness")
}

func (l faultyLedger) Commit(c *ledger.Commit) error {
	n, w, last := l.node, l.node.w, c.Appends[len(c.Appends)-1].Entry
	if !l.reach("commit", string(last.Event), last.Action) {
		return &ledger.Error{Cause: errOutage}
	}
	doubtful := n != w.console && w.chance(4)
	if doubtful && w.chance(50) {
		w.note("  in doubt, and lost")
		return &ledger.Error{Cause: errOutage, Doubtful: true}
	}
	unflushed := *c
	unflushed.Flush, unflushed.Check = false, w.plant.check(c)
	err := l.Ledger.Commit(&unflushed)
	if err == nil {
		w.model.committed(n, c)
	}
	if !n.pause("after commit", last.Action) || doubtful {
		return &ledger.Error{Cause: errOutage, Doubtful: true}
	}
	return err
}
