package engine

import (
	"bytes"
	"fmt"
	"strconv"

	"writ/internal/record"
)

// maxPrompt is how many characters of the user's prompt a ticket keeps as its goal.
const maxPrompt = 2000

var preExecutionChecks = []string{"authority epoch", "config version", "halt", "expiry", "budgets", "plan hash", "permit", "dedupe key"}

// writeTicket declares the call, as the first revision of a ticket or as the next. The agent fills in nothing.
func (p *pass) writeTicket(d *draft) {
	manifest, declared := p.tool.manifest, p.tool.settings.Declare.WithDefaults()
	t := &record.Ticket{
		ID: "T-" + d.Action, Revision: 1, Tooling: manifest.Tooling(), Checks: preExecutionChecks, Risk: p.Risk(),
		Intent: record.Intent{Verb: "CALL_TOOL", Goal: p.tool.goal, SuccessCriteria: []string{"the tool reports success"}},
		Parameters: record.Parameters{
			Inputs: record.Inputs{Arguments: d.attach(record.PayloadArguments, p.sent), PreState: d.attach(record.PayloadPreState, p.preState)},
			Bounds: p.bounds(),
		},
		Jurisdiction: record.Jurisdiction{UserLocale: declared.Locale, DataResidency: declared.DataResidency, Strictness: declared.Strictness, Uncertainties: record.Set(declared.Missing()...)},
		DataHandling: record.DataHandling{
			Classes: record.Set(declared.DataClasses...), AffectedParties: record.Set(declared.AffectedParties...),
			MinimisationBasis: declared.MinimisationBasis, RetentionProfile: declared.Retention, EraseOrHold: "erasable",
		},
		Reversibility: record.Reversibility{Reversible: p.preview.Contained, RollbackAvailable: manifest.RollbackAvailable, CompensationAvailable: p.tool.settings.Undo != nil},
	}
	if earlier := d.before.Ticket; earlier != nil || p.repeats != nil {
		if earlier == nil {
			earlier = p.repeats.Ticket
		}
		t.ID, t.Revision = earlier.ID, earlier.Revision+1
	}
	if p.Prompt != "" {
		t.Intent.Goal = string(d.attach(record.PayloadGoal, record.Canonical(fmt.Sprintf("%.*s", maxPrompt, p.Scrub([]byte(p.Prompt))))))
	}
	if manifest.Observer != "" {
		t.Intent.SuccessCriteria = []string{string(manifest.Observer) + " finds the effect"}
	}
	if manifest.HasEffect() && !p.preview.Contained && p.tool.settings.Undo == nil {
		t.Reversibility.IrreversibleElements = []string{"all that " + manifest.ToolID + " does"}
	}
	t.Authorization = record.Authorization{
		Principal: p.Principal.Name, PrincipalType: p.mandate.kind, Scope: p.mandate.scope(), Target: p.target, Operations: []string{manifest.ToolID},
		DecisionID: "AUTHZ-" + d.Action + "-" + strconv.Itoa(t.Revision), PolicyVersion: p.tool.policy.Version(),
		Evaluated: p.at, Expires: p.at.Add(p.view.config.ApprovalLifetime),
	}
	t.Consent = record.Consent{
		StateID: "C-" + strconv.FormatInt(p.view.epoch, 10), Scope: p.Sources(), RevocationChecked: p.at,
		Quorum: p.Finding(record.Policy).Quorum, ConfirmationRequired: p.Asks, ScopeChangeRequired: p.Refuses(),
	}
	t.Hash = t.Sum()
	d.Ticket, d.PlanHash = t, t.Plan().Sum()
}

func (p *pass) bounds() record.Bounds {
	return record.Bounds{TimeoutMillis: p.tool.settings.Timeout.Milliseconds(), Sandbox: p.preview.Sandbox, Secrets: record.Set(p.preview.Secrets...)}
}

// intended is the plan of what this pass would send, to be held against the plan in the action's ticket.
func (p *pass) intended(a *record.Action) *record.Plan {
	plan := a.Plan()
	plan.Principal, plan.Scope, plan.Target = p.Principal.Name, p.mandate.scope(), p.target
	plan.PolicyVersion, plan.QuorumSources, plan.Constraints = p.tool.policy.Version(), p.Sources(), p.bounds()
	plan.ManifestDigest, plan.Operations = p.tool.manifest.Digest, []string{p.tool.manifest.ToolID}
	resalted := func(name string, text []byte) record.Digest {
		if text == nil {
			return ""
		}
		return record.Payload{Salt: a.Payloads[name].Salt, Bytes: p.Scrub(text)}.Digest()
	}
	plan.Inputs = record.Inputs{Arguments: resalted(record.PayloadArguments, p.sent), PreState: resalted(record.PayloadPreState, p.preState)}
	return plan
}

// difference names what has changed since the action's ticket was written.
func (p *pass) difference(a *record.Action) string {
	switch was, is := a.Plan(), p.intended(a); {
	case was.Inputs.PreState != is.Inputs.PreState:
		return "the state that it would act on"
	case was.ManifestDigest != is.ManifestDigest:
		return "the tool"
	case was.PolicyVersion != is.PolicyVersion:
		return "the rules for this tool"
	case !bytes.Equal(record.Canonical(was.Constraints), record.Canonical(is.Constraints)):
		return "its time limit, sandbox or secrets"
	}
	return "the request"
}
