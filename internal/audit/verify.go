// Package audit checks that a ledger is whole, and that everything in it was lawful.
package audit

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"

	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
)

// maxFaults bounds a report. One damaged page can spoil thousands of entries.
const maxFaults = 100

// Report is what Verify found.
type Report struct {
	Entries  int      `json:"entries"`
	Actions  int      `json:"actions"`
	Sessions int      `json:"sessions"`
	Faults   []string `json:"faults"`
}

// Verify recomputes every digest and chain, replays every action through the state machines, and holds the
// derived tables against the entries. An error means that the ledger could not be read.
func Verify(l *ledger.Ledger) (Report, error) {
	v := &verifier{heads: map[record.Session]head{}, settings: map[[2]string][]byte{}, manifests: map[record.Digest]bool{}}
	err := l.Snapshot(func(l *ledger.Ledger) error {
		v.ledger = l
		for _, check := range []func() error{v.checkEntries, v.checkHeads, v.checkActions, v.checkSettings, v.checkManifests} {
			if err := check(); err != nil {
				return err
			}
		}
		return nil
	})
	return v.Report, err
}

type head struct {
	watermark int64
	stateHash record.Digest
}

type verifier struct {
	Report
	ledger    *ledger.Ledger
	heads     map[record.Session]head
	settings  map[[2]string][]byte
	manifests map[record.Digest]bool
	// steps counts the entries that change actions, less those that a listed action accounts for.
	steps int
}

func (v *verifier) fault(format string, args ...any) {
	if len(v.Faults) < maxFaults {
		v.Faults = append(v.Faults, fmt.Sprintf(format, args...))
	}
}

func describe(s record.Session) string {
	if s == record.AuthoritySession {
		return "the authority chain"
	}
	return fmt.Sprintf("session %q of %s", s.Name, s.Principal)
}

func (v *verifier) checkEntries() error {
	return v.ledger.Entries(func(s *ledger.Stored) error {
		v.Entries++
		prev := v.heads[s.Session]
		v.heads[s.Session] = head{s.Watermark, s.StateHash}
		if s.Step > 0 {
			v.steps++
		}
		if err := checkEntry(s, prev); err != nil {
			v.fault("commit %d of %s: %v", s.Watermark, describe(s.Session), err)
		}
		for _, setting := range s.Entry.Settings {
			v.settings[[2]string{setting.Kind, setting.Name}] = setting.Value
		}
		if call := s.Entry.Call; call != nil {
			v.manifests[call.Manifest] = true
		}
		return nil
	})
}

func checkEntry(s *ledger.Stored, prev head) error {
	link := record.Link{Session: s.Session, Watermark: s.Watermark, Entry: record.Sum(s.Body), Prev: prev.stateHash}
	switch {
	case s.Damage != nil:
		return s.Damage
	case s.Watermark > prev.watermark+1:
		return fmt.Errorf("%s: commit %d is missing", record.CommitGap, prev.watermark+1)
	case s.Watermark <= prev.watermark:
		return fmt.Errorf("%s: it comes after commit %d", record.CommitDup, prev.watermark)
	case link.Sum() != s.StateHash:
		return errors.New("it, or the commit before it, was altered: the state hash does not match")
	case s.Action != s.Entry.Action || s.Step != s.Entry.Step:
		return errors.New("it is filed under another action or step")
	case s.Payloads == nil && len(s.Entry.Payloads) > 0:
		return errors.New("its payloads are missing")
	}
	for name, payload := range s.Payloads {
		if payload.Bytes != nil && payload.Digest() != s.Entry.Payloads[name] {
			return fmt.Errorf("its %s payload was altered", name)
		}
	}
	return checkDigests(s.Entry)
}

func checkDigests(e *record.Entry) error {
	switch {
	case e.Ticket != nil && e.Ticket.Sum() != e.Ticket.Hash:
		return errors.New("ticket_hash is wrong")
	case e.Ticket != nil && e.Ticket.Plan().Sum() != e.PlanHash:
		return errors.New("plan_hash is wrong")
	case e.Ticket != nil && e.Ticket.Parameters.Inputs.Arguments != e.Payloads[record.PayloadArguments]:
		return errors.New("the ticket names other arguments")
	case e.Gate != nil && e.Gate.Sum() != e.Gate.Hash:
		return errors.New("snapshot_hash is wrong")
	case e.Receipt != nil && e.Receipt.Sum() != e.Receipt.Digest:
		return errors.New("effect_receipt_digest is wrong")
	}
	return nil
}

func (v *verifier) checkHeads() error {
	v.Sessions = len(v.heads)
	if _, exists := v.heads[record.AuthoritySession]; exists {
		v.Sessions--
	}
	err := v.ledger.Heads(func(session record.Session, watermark int64, stateHash record.Digest) error {
		last := v.heads[session]
		delete(v.heads, session)
		if err := kernel.CheckOrder(watermark, last.watermark); err != nil {
			v.fault("%s: %v", describe(session), err)
		} else if last.stateHash != stateHash {
			v.fault("%s: its last commit was replaced", describe(session))
		}
		return nil
	})
	for session := range v.heads {
		v.fault("%s: its head is missing", describe(session))
	}
	return err
}

func (v *verifier) checkActions() error {
	err := v.ledger.Each(ledger.Filter{}, func(listed ledger.Summary) error {
		v.Actions++
		a, lawful := new(record.Action), true
		err := v.ledger.Steps(listed.ID, func(s *ledger.Stored) error {
			v.steps--
			if lawful = lawful && s.Damage == nil; !lawful {
				return nil // the damage is already reported
			}
			if err := kernel.Follow(a, s.Entry); err != nil {
				v.fault("action %s: %v", listed.ID, err)
				lawful = false
			}
			a = a.After(s.Entry, nil)
			return nil
		})
		if err != nil || !lawful {
			return err
		}
		if ledger.Summarise(a) != listed {
			v.fault("action %s: its listing does not agree with its entries", listed.ID)
		}
		return v.checkClaim(a)
	})
	if v.steps != 0 {
		v.fault("%d entries belong to actions that are not listed", v.steps)
	}
	return err
}

// checkClaim makes sure that a retry of an effect would still find an earlier action.
func (v *verifier) checkClaim(a *record.Action) error {
	if a.Operation == nil || a.TicketStatus != record.Executed {
		return nil
	}
	var claim ledger.Claim
	decoded, _ := hex.DecodeString(a.Call.Match) // if it is not hex, no claim will be found
	copy(claim[:], decoded)
	found, err := v.ledger.Claimed([]ledger.Claim{claim})
	if err == nil && found[0] == "" {
		v.fault("action %s: its dedupe key is gone, so it could be repeated", a.ID)
	}
	return err
}

func (v *verifier) checkSettings() error {
	settings, _, err := v.ledger.Settings(0)
	for _, s := range settings {
		key := [2]string{s.Kind, s.Name}
		if !bytes.Equal(v.settings[key], s.Value) {
			v.fault("the %s %q is not what the authority chain set", s.Kind, s.Name)
		}
		delete(v.settings, key)
		if s.Kind == record.KindPin {
			err = errors.Join(err, v.checkPins(s))
		}
	}
	for key := range v.settings {
		v.fault("the %s %q is missing", key[0], key[1])
	}
	return err
}
