package engine

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"writ/internal/ledger"
	"writ/internal/record"
)

const shortestID = 4

// newID returns an id that sorts after all that this node has made.
func (e *Engine) newID() string {
	var micros int64
	for last := e.lastID.Load(); ; last = e.lastID.Load() {
		if micros = max(last+record.IDTick.Microseconds(), e.Now().UnixMicro()); e.lastID.CompareAndSwap(last, micros) {
			break
		}
	}
	var random [record.ShortIDLength]byte
	_, _ = rand.Read(random[:]) // it never fails
	for i, digit := range random {
		random[i] = record.IDDigits[digit%32]
	}
	return record.IDAt(time.UnixMicro(micros)) + string(random[:])
}

// ShortID returns the form of an id that lists show.
func ShortID(id string) string { return record.ShortID(id) }

// find loads an action by its id or the end of it. To an agent, another principal's action does not exist.
func (e *Engine) find(by Principal, id string) (*record.Action, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	missing := Errorf(ErrNotFound, "there is no action %.40q", id)
	if len(id) < shortestID || strings.Trim(id, record.IDDigits) != "" {
		return nil, missing
	}
	if len(id) < record.IDLength {
		matches, err := e.Ledger.List(by.limit(ledger.Filter{Suffix: id, Limit: 2}))
		switch {
		case err != nil:
			return nil, err
		case len(matches) == 0:
			return nil, missing
		case len(matches) > 1:
			return nil, Errorf(ErrInvalid, "%q could be %s or %s; give more of the id", id, matches[0].ID, matches[1].ID)
		}
		id = matches[0].ID
	}
	a, err := e.Ledger.Action(id)
	if errors.Is(err, ErrNotFound) || err == nil && by.Role == record.Agent && a.Call.Principal != by.Name {
		return nil, missing
	}
	return a, err
}
