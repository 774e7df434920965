package engine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
)

// maxAttempts bounds how often one request is decided afresh because others keep getting in first.
const maxAttempts = 1000

// draft is an entry being written.
type draft struct {
	record.Entry
	session  record.Session
	payloads record.Payloads
	mark     record.Trail
	// before is nil for an entry that changes no action. after is set by commit.
	before, after *record.Action
	scrub         func([]byte) []byte
	// with, refunds and claims are committed together with it by update.
	with    []*draft
	refunds []ledger.Charge
	claims  []ledger.Claim
}

// next starts the entry that follows an action's latest.
func (e *Engine) next(a *record.Action, event record.Event) *draft {
	d := e.note(a, a.Session(), event)
	d.before, d.Step = a, a.Step+1
	return d
}

// note starts an entry that concerns an action and does not change it.
func (e *Engine) note(a *record.Action, session record.Session, event record.Event) *draft {
	return &draft{Entry: record.Entry{Action: a.ID, Event: event, Time: e.now()}, session: session, scrub: e.Scrub}
}

// attach adds JSON as a payload, less any secrets, and returns the digest that names it.
func (d *draft) attach(name string, text []byte) record.Digest {
	if text == nil {
		return ""
	}
	payload := record.Payload{Bytes: d.scrub(text)}
	_, _ = rand.Read(payload.Salt[:]) // it never fails
	if d.payloads == nil {
		d.payloads, d.Payloads = record.Payloads{}, map[string]record.Digest{}
	}
	d.payloads[name], d.Payloads[name] = payload, payload.Digest()
	return d.Payloads[name]
}

// attachDigest is attach for text of which only the digest is kept.
func (d *draft) attachDigest(name string, text []byte) {
	if d.attach(name, text) != "" {
		d.payloads[name] = record.Payload{Salt: d.payloads[name].Salt}
	}
}

func (d *draft) explain(reasons ...string) {
	d.attach(record.PayloadReasons, record.Canonical(reasons))
}

// commit stores the drafts together, if each is a lawful next step and c.Check, where there is one, agrees.
// It returns kernel.ErrStale if another commit got in first.
func (e *Engine) commit(c *ledger.Commit, drafts ...*draft) error {
	for _, d := range drafts {
		if d.before != nil {
			if err := kernel.Follow(d.before, &d.Entry); err != nil {
				return errors.Join(err, e.reportViolation(d, err))
			}
			d.after = d.before.After(&d.Entry, d.payloads)
			c.Letters = append(c.Letters, e.letters(d)...)
		}
		c.Appends = append(c.Appends, ledger.Append{Session: d.session, Entry: &d.Entry, Payloads: d.payloads, Action: d.after, Mark: d.mark})
	}
	maps.DeleteFunc(c.Documents, func(digest record.Digest, _ jsontext.Value) bool {
		_, stored := e.stored.Load(digest)
		return stored
	})
	var disordered *draft
	further := c.Check
	c.Check = func(seen *ledger.Seen) error {
		for i, at := range seen.Appends {
			if err := kernel.CheckOrder(at.Watermark, at.LastEntry); err != nil {
				disordered = drafts[i]
				return err
			}
			if before := drafts[i].before; before != nil && before.Step != at.Step {
				return kernel.ErrStale
			}
		}
		if further == nil {
			return nil
		}
		return further(seen)
	}
	if err := e.Ledger.Commit(c); disordered != nil && !errors.As(err, new(*ledger.Error)) {
		return e.reportDisorder(disordered, err)
	} else if err != nil {
		return err
	}
	for digest := range c.Documents {
		e.stored.Store(digest, true)
	}
	for _, d := range drafts {
		e.changes.announce(d.Action)
	}
	return nil
}

// letters returns the notifications that go into the outbox with an entry.
func (e *Engine) letters(d *draft) (letters []ledger.Letter) {
	alert := record.AlertFor(&d.Entry, d.after)
	if alert == nil {
		return nil
	}
	for _, channel := range e.Config().Notify {
		if slices.Contains(channel.On, alert.Kind) && !slices.ContainsFunc(letters, func(l ledger.Letter) bool { return l.Channel == channel.ID }) {
			letters = append(letters, ledger.Letter{Action: d.Action, Step: d.Step, Channel: channel.ID, Body: e.Scrub(record.Canonical(alert))})
		}
	}
	return letters
}

// incident returns the entry that records why a draft was not committed.
func (e *Engine) incident(d *draft, cause error) ledger.Append {
	var violation *kernel.Violation
	errors.As(cause, &violation)
	slog.Error("a commit was blocked", "code", violation.Code, "detail", violation.Detail, "session", d.session.Name, "action", d.Action)
	entry := &record.Entry{Event: record.EventIncident, Time: e.now(), Code: violation.Code, Incident: &record.Incident{Code: violation.Code, Owner: e.Owner(d.before)}}
	if d.Step != 1 {
		entry.Action = d.Action
	}
	return ledger.Append{Session: d.session, Entry: entry}
}

func (e *Engine) reportViolation(d *draft, cause error) error {
	return e.Ledger.Commit(&ledger.Commit{Flush: true, Appends: []ledger.Append{e.incident(d, cause)}, Check: func(*ledger.Seen) error { return nil }})
}

// reportDisorder records a gap or a duplicate in a chain. The ledger has lost or rewound commits, and may have
// forgotten effects, so all of writ goes into degraded mode. The chain goes on from the incident.
func (e *Engine) reportDisorder(d *draft, cause error) error {
	incident := e.incident(d, cause)
	stop := record.Stop{By: record.ByWrit, Reason: string(incident.Entry.Code), Since: e.now()}
	degrade := ledger.Append{Session: record.AuthoritySession, Entry: &record.Entry{
		Event: record.EventAuthority, Time: stop.Since, Settings: []record.Setting{stopSetting(record.KindDegraded, stop)},
	}}
	err := e.Ledger.Commit(&ledger.Commit{Flush: true, Appends: []ledger.Append{incident, degrade}, Check: func(*ledger.Seen) error { return nil }})
	if err != nil {
		return errors.Join(cause, err)
	}
	return kernel.ErrStale
}

// Owner returns who answers for an incident on an action, which may be nil.
func (e *Engine) Owner(a *record.Action) string {
	switch owner := e.Config().Owner; {
	case owner != "":
		return owner
	case a != nil && a.Approval != nil:
		return a.Approval.Approver
	}
	return e.User
}

// untilSettled repeats an attempt for as long as it is stale.
func untilSettled(attempt func() error) error {
	for range maxAttempts {
		if err := attempt(); !errors.Is(err, kernel.ErrStale) {
			return err
		}
	}
	return fmt.Errorf("gave up after %d attempts, as other commits kept getting in first", maxAttempts)
}

// update commits the entry that change makes for an action, reloading the action if it has moved.
// A nil draft leaves the action as it is.
func (e *Engine) update(a *record.Action, change func(*record.Action) (*draft, error)) (*record.Action, error) {
	err := untilSettled(func() error {
		d, err := change(a)
		if d == nil || err != nil {
			return err
		}
		c := &ledger.Commit{Flush: true, Charges: d.refunds, Claims: d.claims}
		if err = e.commit(c, append([]*draft{d}, d.with...)...); err == nil {
			a = d.after
		} else if errors.Is(err, kernel.ErrStale) {
			reloaded, loadErr := e.Ledger.Action(a.ID)
			if loadErr != nil {
				return loadErr
			}
			a = reloaded
		}
		return err
	})
	return a, err
}
