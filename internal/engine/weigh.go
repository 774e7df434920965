package engine

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
)

// weigh writes the entry that adds news to what is known of an effect.
func (e *Engine) weigh(a *record.Action, n news) *draft {
	d, r := e.next(a, record.EventEvidence), a.Receipt()
	settings := e.settingsOf(a)
	stillSending := r.Claim == nil && (n.maySend || maySend(a) && n.Outcome == adapter.Lost) // whoever has answered has sent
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
		d.Incident = &record.Incident{Code: code, Owner: e.Owner(a)}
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

// addProviderProof keeps the provider's reference for an effect, and checks its signature.
func (e *Engine) addProviderProof(d *draft, r *record.Receipt, n *news, settings *config.Tool) {
	proof := settings.Receipt
	if proof == nil {
		return
	}
	vars := recipeVars(d.before, n.Result)
	if proof.Reference.Expr != nil {
		if reference, err := proof.Reference.Value(vars); err == nil {
			r.ProviderRef = d.attach(record.PayloadReference, record.Canonical(plain(reference)))
		}
	}
	if proof.Key != nil {
		signed, signedErr := proof.Signed.Text(vars)
		encoded, encodedErr := proof.Signature.Text(vars)
		signature, decodeErr := base64.StdEncoding.DecodeString(encoded)
		n.proof = new(errors.Join(signedErr, encodedErr, decodeErr) == nil && ed25519.Verify(ed25519.PublicKey(proof.Key), []byte(signed), signature))
		if !*n.proof {
			n.Cause = "the tool reported success, but the provider's signature on that is missing or wrong"
		}
	}
}
