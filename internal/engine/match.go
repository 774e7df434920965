package engine

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
)

// matching is how a call stands to earlier actions.
type matching struct {
	prior *record.Action
	// sameCall is the keyed hash of principal, target, tool and arguments.
	sameCall ledger.Claim
	// claims are the hashes by which a later call will find this one's action. Those that decided the match are
	// guarded: at commit they must still point where they did.
	claims  []ledger.Claim
	guarded []string
	// resent is the claim of the client's call id, if it gave one that is new.
	resent []ledger.Claim
}

func (m *matching) matchText() string {
	if m.sameCall == (ledger.Claim{}) {
		return ""
	}
	return hex.EncodeToString(m.sameCall[:])
}

func (m *matching) check(seen *ledger.Seen) error {
	if !slices.Equal(seen.Claims[:len(m.guarded)], m.guarded) {
		return kernel.ErrStale
	}
	return nil
}

func (e *Engine) matchOf(principal, target, tool string, args any) ledger.Claim {
	return e.hash("call", []byte(principal), []byte(target), []byte(tool), record.AppendExact(nil, args))
}

// names returns the claims that name one action outright, strongest first.
func (p *pass) names() (claims []ledger.Claim) {
	principal := []byte(p.Principal.Name)
	switch {
	case p.undoes != nil: // whoever asks for it, it is the same undo
		return append(claims, p.hash("undo", []byte(p.undoes.ID), []byte(strconv.Itoa(len(p.undoes.Undos)))))
	case p.repeats != nil:
		return append(claims, p.hash("repeat", principal, []byte(p.repeats.ID)))
	case p.Key != "":
		return append(claims, p.hash("key", principal, []byte(p.Key)))
	case p.CallID != "":
		return append(claims, p.hash("resend", []byte(p.Session), []byte(p.CallID), p.sameCall[:]))
	}
	return nil
}

// keyed reports whether the caller has said which action this is, so that likeness to another does not count.
func (p *pass) keyed() bool { return p.Key != "" || p.repeats != nil || p.undoes != nil }

// match finds the earlier action that the call repeats, if any, and says what becomes of the call.
func (p *pass) match() (kernel.Repeat, error) {
	if p.malformed != "" {
		return kernel.Fresh, nil
	}
	p.sameCall = p.matchOf(p.Principal.Name, p.target, p.Tool, p.args)
	p.claims = append(p.names(), p.sameCall)
	pointed, err := p.Ledger.Claimed(p.claims)
	if err != nil {
		return 0, err
	}
	p.guarded = pointed
	named, alike := "", pointed[len(pointed)-1]
	if len(pointed) > 1 {
		named = pointed[0]
	}
	if p.keyed() {
		if err := p.spareUnsettled(alike, named); err != nil {
			return 0, err
		}
		alike = ""
	} else if len(pointed) > 1 && named == "" {
		p.resent = p.claims[:1]
	}
	if p.repeats != nil && p.repeats.Call.Match != p.matchText() {
		p.facts.Incomplete = fmt.Sprintf("action %s cannot be repeated here: it was for another target, or its arguments held a secret", p.repeats.ID)
		return kernel.Fresh, nil
	}
	// An action that ended without running decides nothing: another caller may have opened its successor since.
	for _, id := range slices.Compact([]string{p.joined, named, alike}) {
		if id == "" {
			continue
		}
		if p.prior, err = p.loadPrior(id); err != nil {
			return 0, err
		}
		if fate, err := p.fate(id == p.joined || id == named); fate != kernel.Fresh || err != nil {
			return fate, err
		}
	}
	return kernel.Fresh, nil
}

func (p *pass) fate(same bool) (kernel.Repeat, error) {
	rivalUndo := p.undoes != nil && p.prior.Call.Principal != p.Principal.Name && p.prior.TicketStatus != record.Executed
	switch {
	case rivalUndo && p.prior.Waiting():
		d, _ := p.reject(p.prior, Review{By: p.Principal}, "undid the action in its place") // it is waiting, so this holds
		return 0, cmp.Or(p.commit(&ledger.Commit{Flush: true}, d), kernel.ErrStale)
	case rivalUndo:
		return kernel.Fresh, nil
	case p.wasNarrowed():
		if same || p.prior.Waiting() || p.at.Sub(p.prior.Changed) < p.view.config.RepeatWindow || p.prior.InDoubt() {
			return kernel.Recall, nil
		}
		return kernel.Fresh, nil
	case p.undoes == nil && p.prior.Call.Match != p.matchText():
		p.facts.Incomplete = fmt.Sprintf("the key was already used for a different call (action %s); give each call its own key", p.prior.ID)
		return kernel.Fresh, nil
	case p.view.withinCeiling(p.Principal, p.tool.policy.Tool) != nil:
		return kernel.Fresh, nil // and is refused
	}
	return kernel.Match{
		Prior: p.prior, Same: same, Now: p.at, Window: p.view.config.RepeatWindow,
		Repeatable: p.repeatable(), Idempotent: p.tool.manifest.IdempotenceClass == record.Idempotent,
	}.Fate(), nil
}

// wasNarrowed reports whether the earlier action began as this call, and now has a reviewer's arguments.
func (p *pass) wasNarrowed() bool {
	return p.prior.Call.Narrowed && p.prior.Call.Match != p.matchText()
}

func (p *pass) repeatable() bool { return p.tool.manifest.Repeatable || p.preview.Offline }

// spareUnsettled keeps a keyed call from hiding a like action that is still open, which calls with no key must
// go on finding.
func (p *pass) spareUnsettled(alike, own string) error {
	if alike == "" || alike == own {
		return nil
	}
	other, err := p.Ledger.Action(alike)
	if err == nil && other.Open() {
		p.claims, p.guarded = p.claims[:1], p.guarded[:1]
	}
	return err
}

// loadPrior brings the matched action up to date, and gives its observer the call's hold to settle it in.
func (p *pass) loadPrior(id string) (*record.Action, error) {
	a, err := p.load(id)
	if err != nil || a.Status != record.StatusUnknown {
		return a, err
	}
	patience, cancel := p.holding(p.view)
	defer cancel()
	return p.investigate(p.ctx, patience, a, p.Via)
}

// join notes, once, that the call met an earlier action.
func (p *pass) join(outcome record.Outcome) error {
	if p.joined != "" {
		return nil
	}
	d := p.note(p.prior, p.session, record.EventDedupeHit)
	d.Code, d.Resolution = record.DedupeHit, kernel.Resolve(outcome, nil, p.prior.ID, p.prior.Ticket)
	d.mark = record.Mark(record.ClassEffect, p.facts.Fingerprint)
	err := p.commit(&ledger.Commit{Claims: p.resent}, d)
	if err == nil {
		p.joined = p.prior.ID
	}
	return err
}

// recall answers from the earlier action, and runs nothing.
func (p *pass) recall() (Result, error) {
	if p.wasNarrowed() {
		return narrowed(p.prior), p.join(record.NarrowScope)
	}
	outcome := record.PresentOptions
	switch p.prior.Status {
	case record.StatusRunning:
		outcome = ""
	case record.StatusDenied, record.StatusUnknown:
		outcome = record.Refuse
	}
	if err := p.join(outcome); err != nil {
		return Result{}, err
	}
	sleep(p.ctx, ring.Evaluate(record.Pace, ring.Input{Facts: &p.facts, Policy: p.tool.policy}).Delay)
	return recalled(p.prior, p.HowToRepeat), nil
}

// deliver hands over a result that its first caller did not wait for. Only one caller gets it as new.
func (p *pass) deliver() (Result, error) {
	d := p.next(p.prior, record.EventDelivered)
	d.session, d.Code = p.session, record.DedupeHit
	if err := p.commit(&ledger.Commit{Claims: p.resent}, d); err != nil {
		return Result{}, err
	}
	return resultOf(d.after), nil
}
