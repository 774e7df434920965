package api

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/engine"
	"writ/internal/ledger"
	"writ/internal/record"
)

// previewLength is how many characters of its arguments a line carries.
const previewLength = 100

// Line is an action as lists give it.
type Line struct {
	ID        string        `json:"id"`
	Tool      string        `json:"tool"`
	Status    record.Status `json:"status"`
	Principal string        `json:"principal"`
	Session   string        `json:"session"`
	Time      time.Time     `json:"time"`
	Effect    bool          `json:"effect" jsonschema:"false for a read"`
	Preview   string        `json:"preview,omitzero" jsonschema:"the start of the arguments"`
}

func lineOf(s ledger.Summary) Line {
	return Line{ID: s.ID, Tool: s.Tool, Status: s.Status, Principal: s.Session.Principal, Session: s.Session.Name, Time: s.Opened, Effect: s.Effect}
}

func previewed(a *record.Action) Line {
	line, arguments := lineOf(ledger.Summarise(a)), a.Payload(record.PayloadArguments)
	if line.Preview = fmt.Sprintf("%.*s", previewLength, []byte(arguments)); len(line.Preview) < len(arguments) {
		line.Preview += "…"
	}
	return line
}

// Action is all that is known of one action.
type Action struct {
	Line
	Arguments  jsontext.Value     `json:"arguments" jsonschema:"null if only their digest was kept"`
	Reasons    []string           `json:"reasons"`
	Changes    []record.Change    `json:"changes"`
	Manifest   *record.Manifest   `json:"manifest"`
	Ticket     *record.Ticket     `json:"ticket"`
	Gate       *record.Gate       `json:"gate_eval_record"`
	Resolution *record.Resolution `json:"resolution"`
	Plan       *record.Plan       `json:"plan"`
	PlanHash   record.Digest      `json:"plan_hash"`
	Operation  *record.Operation  `json:"operation"`
	Receipts   []*record.Receipt  `json:"receipts"`
	Approval   *record.Approval   `json:"approval"`
	Approvals  []*record.Approval `json:"approvals" jsonschema:"all that were given; approval is the one that made them enough"`
	HighRisk   bool               `json:"high_risk"`
	Incident   *record.Incident   `json:"incident"`

	Target   string                    `json:"target"`
	Code     record.Code               `json:"failure_code,omitzero"`
	Deadline time.Time                 `json:"deadline,omitzero" jsonschema:"when a running action becomes unknown"`
	Result   jsontext.Value            `json:"result,omitzero"`
	Remains  []string                  `json:"remains,omitempty" jsonschema:"what cannot be taken back"`
	Undoes   string                    `json:"undoes,omitzero"`
	Undos    []string                  `json:"undos,omitempty" jsonschema:"the attempts to undo it, oldest first"`
	Evidence map[string]jsontext.Value `json:"evidence,omitempty" jsonschema:"further payloads by name; agents do not get them"`
	Forensic []*record.Row             `json:"forensic,omitempty"`
}

// EvidenceNames are the keys that Evidence can have, in the order in which they arise.
var EvidenceNames = []string{
	record.PayloadGoal, record.PayloadPreState, record.PayloadReview, record.PayloadEnvelope, record.PayloadAnswers,
	record.PayloadFault, record.PayloadLateResult, record.PayloadReference, record.PayloadObservation,
}

// describe passes on an error, so that it can take an engine's results as they come.
func (c caller) describe(a *record.Action, err error) (Action, error) {
	if err != nil {
		return Action{}, err
	}
	action := Action{
		Line: lineOf(ledger.Summarise(a)), Arguments: a.Payload(record.PayloadArguments), Reasons: a.Texts(record.PayloadReasons),
		Ticket: a.WholeTicket(), Gate: a.Gate, Resolution: a.Resolution, Plan: a.Plan(), PlanHash: a.PlanHash,
		Operation: a.Operation, Receipts: a.Receipts, Approval: a.Approval, Approvals: a.Approvals, Incident: a.Incident,
		Target: a.Call.Target, Code: a.Code, Result: a.Payload(record.PayloadResult), Remains: a.Texts(record.PayloadRemains),
		HighRisk: engine.IsHighRisk(a), Undoes: a.Call.Undoes, Undos: a.Undos, Evidence: map[string]jsontext.Value{},
	}
	if a.Status == record.StatusRunning && a.Lease != nil {
		action.Deadline = a.Lease.Deadline
	}
	// Writ gathers evidence with tools that the agent may have no right to call.
	for _, name := range EvidenceNames {
		if payload := a.Payload(name); payload != nil && c.by.Role != record.Agent {
			action.Evidence[name] = payload
		}
	}
	if changes := a.Payload(record.PayloadChanges); changes != nil {
		if err := json.Unmarshal(changes, &action.Changes); err != nil {
			return action, fmt.Errorf("read the changes of action %s: %w", a.ID, err)
		}
	}
	action.Manifest, err = c.Engine.Manifest(a)
	return action, err
}

// Ref names an action.
type Ref struct {
	ID string `json:"-" path:"id" jsonschema:"an action's id, or its short form"`
}

// Show gives one action, with its forensic rows.
var Show = declare(route{"show", "GET", "/v1/actions/{id}", everyone, "Get one action, with its records"},
	func(ctx context.Context, c caller, in Ref) (Action, error) {
		action, err := c.describe(c.Engine.Action(ctx, c.by, in.ID))
		if err == nil {
			action.Forensic, err = c.Engine.Forensics(action.ID)
		}
		return action, err
	})
