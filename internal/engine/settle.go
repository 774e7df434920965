package engine

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
)

// news is something learnt about a dispatched effect.
type news struct {
	// Reply is Lost unless the tool, or the caller that performed the effect, has spoken.
	adapter.Reply
	sighting *sighting
	// proof is whether the provider's signature held, or nil if none is expected.
	proof *bool
	// awaitObserver records the tool's answer and leaves the operation open.
	awaitObserver bool
	// abandoned says that no one is looking after the operation any more, and maySend that whoever was may only
	// be paused.
	abandoned, maySend bool
	undelivered        bool
	// charges are given back if the effect certainly did not happen.
	charges []ledger.Charge
	// attempt, if set, limits the news to the dispatch that had this lease.
	attempt *record.Lease
}

// sighting is an observer's or a person's word.
type sighting struct {
	by, name string
	happened bool
	evidence jsontext.Value
}

func (n news) answered() bool { return n.Outcome != adapter.Lost && n.Outcome != adapter.NotSent }

// conclude is commit 2, after any observing. Only when it is stored does the caller get the result.
func (p *pass) conclude(f *flight, a *record.Action, n news) Result {
	a, n = p.observeAfter(a, p.Via, n)
	n.undelivered = p.ctx.Err() != nil
	settled, err := p.settle(a, n)
	if err == nil {
		return resultOf(settled)
	}
	slog.Error("an outcome could not be recorded; writ keeps trying", "action", a.ID, "error", err)
	n.undelivered = true
	p.persist(f, a.ID, n)
	return unrecorded(a, err)
}

// persist keeps trying to record news, and keeps the flight up meanwhile so that the action is not taken for
// abandoned. If the node ends first, recovery makes the action unknown.
func (e *Engine) persist(f *flight, id string, n news) {
	const patienceWhenClosing = 2 * time.Second
	f.holders.Add(1)
	go func() {
		defer f.land()
		for pause := 20 * time.Millisecond; sleep(e.life, pause); pause = min(2*pause, patienceWhenClosing) {
			a, err := e.Ledger.Action(id)
			if err == nil && a.Status != record.StatusRunning && (n.attempt != nil || !n.answered() || a.Receipt().Claim != nil) {
				return // the doubtful commit was stored after all, or was commit 1 and was not
			}
			if err == nil {
				_, err = e.settle(a, n)
			}
			e.mu.Lock()
			closing := e.closing
			e.mu.Unlock()
			if err == nil || errors.Is(err, ErrNotFound) || closing && pause == patienceWhenClosing {
				return
			}
		}
	}()
}

// late records an answer that came after writ had stopped waiting for it.
func (e *Engine) late(f *flight, reply adapter.Reply) {
	n := news{Reply: e.scrubbed(reply), undelivered: true}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closing || !n.answered() {
		return
	}
	e.work.Go(func() {
		<-f.ended
		a, err := e.Ledger.Action(f.action)
		if err == nil {
			_, err = e.settle(a, n)
		}
		if err != nil {
			slog.Error("a late answer could not be recorded", "action", f.action, "error", err)
		}
	})
}

// settle appends a receipt with the news, and moves the operation to where all the evidence now puts it.
func (e *Engine) settle(a *record.Action, n news) (*record.Action, error) {
	return e.update(a, func(a *record.Action) (*draft, error) {
		another := n.attempt != nil && (a.Lease == nil || a.Lease.Node != n.attempt.Node || !a.Lease.Deadline.Equal(n.attempt.Deadline))
		overtaken := n.abandoned && a.Status != record.StatusRunning || n.sighting != nil && !n.answered() && isClosed(a)
		if another || overtaken {
			return nil, nil
		}
		d := e.weigh(a, n)
		return d, e.followUndo(d)
	})
}

func isClosed(a *record.Action) bool {
	return a.Status != record.StatusRunning && a.Status != record.StatusUnknown
}

// weigh writes the entry that adds news to what is known of an effect.
func (e *Engine) weigh(a *record.Action, n news) *draft {
	d, r := e.next(a, record.EventEvidence), a.Receipt()
	settings := e.settingsOf(a)
	stillSending := n.maySend || maySend(a) && n.Outcome == adapter.Lost
	d.addTestimony(&r, n, a)
	if n.Outcome == adapter.Succeeded && !isClosed(a) {
		e.addProviderProof(d, &r, &n, settings)
	}
	remains := slices.Concat(n.Remains, e.remainsOfUndo(a, n))
	if len(remains) > 0 {
		r.Irreversible = []string{string(d.attach(record.PayloadRemains, record.Canonical(remains)))}
	}
	verdict := kernel.Weigh(kernel.Evidence{
		Claim: r.Claim, Observation: r.Observation, Observed: settings.Observe != nil, MaySend: stillSending && settings.Idempotency == nil,
		Partial: n.Outcome == adapter.Partial || a.Call.Undoes != "" && n.Outcome == adapter.Succeeded && len(remains) > 0,
		Proof:   n.proof,
	})
	switch {
	case isClosed(a):
		verdict.State, verdict.Effect = a.State(), r.Status
		verdict.Disagreement = r.Claim != nil && r.Claim.Happened == (r.Status == record.EffectFailed)
	case n.abandoned:
		verdict.State, verdict.Effect = record.Unknown, record.EffectUnknown
	case n.awaitObserver && a.Status == record.StatusRunning:
		verdict.State, verdict.Effect = record.Acknowledged, record.EffectPending
	}
	r.Status, r.Verification, r.Disagreement, r.NonClaims = verdict.Effect, verdict.Verification, verdict.Disagreement, nil
	if stillSending {
		r.NonClaims = []string{notStopped}
	}
	if r.Status == record.EffectConfirmed && len(r.Irreversible) == 0 {
		r.Irreversible = a.Ticket.Reversibility.IrreversibleElements
	}
	r.Summary = summarise(r)
	d.receipt(verdict.State, r)
	if n.Cause != "" {
		d.explain(n.Cause)
	}
	if code := incidentCode(a, d.Receipt); code != "" {
		d.Incident = &record.Incident{Code: code, Owner: e.owner(a)}
	}
	if !isClosed(a) && r.Status == record.EffectFailed && r.Verification == record.Verified && !stillSending {
		for _, charge := range n.charges {
			d.refunds = append(d.refunds, ledger.Charge{Account: charge.Account, Amount: -charge.Amount})
		}
	}
	d.Undelivered = !isClosed(a) && (n.undelivered || a.Status == record.StatusUnknown) && r.Status != record.EffectUnknown &&
		(r.Status == record.EffectConfirmed || r.Verification != record.Verified)
	return d
}

// addTestimony keeps what the tool said apart from what was seen.
func (d *draft) addTestimony(r *record.Receipt, n news, a *record.Action) {
	if n.answered() && r.Claim == nil {
		r.Claim = &record.Testimony{By: record.ByTool, Happened: n.Outcome != adapter.Failed}
		if !isClosed(a) {
			r.Observation, r.PostState = nil, "" // a look from before the answer says nothing of it
		}
		if a.Lease.Node == "" {
			r.Claim.By = record.ByCaller
		}
		if a.Status == record.StatusFailed && r.Claim.Happened || a.Status != record.StatusFailed && isClosed(a) && !r.Claim.Happened {
			r.Claim.Evidence = d.attach(record.PayloadLateResult, firstOf(n.Result, n.Fault))
		} else {
			r.Claim.Evidence = cmp.Or(d.attach(record.PayloadResult, n.Result), d.attach(record.PayloadFault, n.Fault))
		}
		r.ProviderDigest = r.Claim.Evidence
	}
	if n.Outcome == adapter.NotSent {
		r.Observation = &record.Testimony{By: record.ByWrit}
		d.attach(record.PayloadFault, n.Fault)
	}
	if s := n.sighting; s != nil {
		r.Observation = &record.Testimony{By: s.by, Happened: s.happened, Evidence: d.attach(record.PayloadObservation, s.evidence)}
		if d.By = s.name; s.by == record.ByObserver {
			r.PostState = r.Observation.Evidence
		}
	}
	if n.Changes != nil {
		r.PostState = d.attach(record.PayloadChanges, record.Canonical(n.Changes))
	}
	r.RollbackHandle, r.Envelope = cmp.Or(record.Nullable(n.Rollback), r.RollbackHandle), cmp.Or(d.attach(record.PayloadEnvelope, n.Envelope), r.Envelope)
}

func firstOf(a, b jsontext.Value) jsontext.Value {
	if a != nil {
		return a
	}
	return b
}

func incidentCode(a *record.Action, r *record.Receipt) record.Code {
	byPerson := r.Observation != nil && r.Observation.By == record.ByPerson && !isClosed(a)
	switch {
	case byPerson || r.Status == record.EffectPending:
		return ""
	case r.Disagreement:
		return record.Disagreement
	case isClosed(a):
		return ""
	case r.Status == record.EffectUnknown:
		return record.UnknownOutcome
	case r.Status == record.EffectPartial:
		return record.PartialEffect
	case r.Status == record.EffectFailed && a.Call.Undoes != "":
		return record.UndoFailed
	}
	return ""
}

// summarise says in fixed words who said what. It draws on no payload.
func summarise(r record.Receipt) string {
	said := "no answer came"
	if r.Claim != nil {
		said = "the " + r.Claim.By + map[bool]string{true: " reported success", false: " reported failure"}[r.Claim.Happened]
	}
	switch seen := r.Observation; {
	case r.Status == record.EffectPartial:
		return said + "; only part of the effect took place"
	case seen == nil:
		return said
	case seen.By == record.ByWrit:
		return "nothing was sent, or the tool turned it away unread"
	case seen.Happened:
		return said + "; the " + seen.By + " found that it happened"
	default:
		return said + "; the " + seen.By + " found that it did not happen"
	}
}
