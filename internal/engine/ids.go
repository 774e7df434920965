package engine

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"writ/internal/ledger"
	"writ/internal/record"
)

const (
	alphabet     = "0123456789abcdefghjkmnpqrstvwxyz"
	timeDigits   = 10
	randomDigits = 8
	tickBits     = 4
	shortestID   = 4
)

// newID returns an id that sorts by time, and ends in random digits that serve as its short form.
func (e *Engine) newID() string {
	var ticks int64
	for last := e.lastID.Load(); ; last = e.lastID.Load() {
		if ticks = max(last+1, e.Now().UnixMicro()>>tickBits); e.lastID.CompareAndSwap(last, ticks) {
			break
		}
	}
	var random [randomDigits]byte
	_, _ = rand.Read(random[:]) // it never fails
	for i, digit := range random {
		random[i] = alphabet[digit%32]
	}
	return idPrefix(ticks) + string(random[:])
}

// idAt returns the start that ids made at a time have.
func idAt(t time.Time) string { return idPrefix(t.UnixMicro() >> tickBits) }

func idPrefix(ticks int64) string {
	var digits [timeDigits]byte
	for i := range digits {
		digits[i] = alphabet[ticks>>(5*(timeDigits-1-i))&31]
	}
	return string(digits[:])
}

// ShortID returns the form of an id that lists show.
func ShortID(id string) string { return id[max(0, len(id)-randomDigits):] }

// find loads an action by its id or the end of it. To an agent, another principal's action does not exist.
func (e *Engine) find(by Principal, id string) (*record.Action, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	missing := Errorf(ErrNotFound, "there is no action %.40q", id)
	if len(id) < shortestID || strings.Trim(id, alphabet) != "" {
		return nil, missing
	}
	if len(id) < timeDigits+randomDigits {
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
