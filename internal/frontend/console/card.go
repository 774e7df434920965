package console

import (
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"

	"writ/internal/adapter/journalled"
	"writ/internal/frontend/api"
	"writ/internal/record"
)

// maxEdit bounds the texts of an edit that is drawn as a diff.
const maxEdit = 64 << 10

// card is all that a person needs to judge an action.
type card struct {
	api.Action
	MayAct bool
	// Description is the tool's own, as it was pinned.
	Description string
	// Diff is what it did to files, and NoDiff why that cannot be shown.
	Diff, NoDiff string
	// Alike counts the held calls like it, itself included.
	Alike int
}

// card records, for a reviewer, that the card was shown.
func (v visit) card(id string) (*card, error) {
	verb := api.Show
	if v.mayAct() {
		verb = api.Preview
	}
	action, err := verb.Do(v.ctx, v.client, api.Ref{ID: id})
	if err != nil {
		return nil, err
	}
	c := &card{Action: action, MayAct: v.mayAct()}
	if definition, err := v.node.Ledger.Document(action.Manifest.DefinitionDigest); err == nil {
		var tool struct {
			Description string `json:"description"`
		}
		_ = json.Unmarshal(definition, &tool, api.Lenient) // a tool need not describe itself
		c.Description = tool.Description
	}
	if len(action.Changes) > 0 {
		patch, err := api.Diff.Do(v.ctx, v.client, api.Ref{ID: action.ID})
		if c.Diff = patch.Diff; err != nil {
			c.NoDiff = v.explain(err)
		}
	}
	return c, nil
}

func (c *card) session() record.Session {
	return record.Session{Principal: c.Principal, Name: c.Session}
}

func (c *card) Decidable() bool  { return c.MayAct && c.Status == record.StatusPending }
func (c *card) Resolvable() bool { return c.MayAct && c.Incident != nil }
func (c *card) Waiting() bool {
	return c.Status == record.StatusPending || c.Status == record.StatusApproved
}

// Landed reports whether there may be something to undo. The engine has the last word.
func (c *card) Landed() bool {
	partial := len(c.Receipts) > 0 && c.Receipts[len(c.Receipts)-1].Status == record.EffectPartial
	return c.MayAct && c.Effect && (c.Status == record.StatusDone || c.Status == record.StatusFailed && partial)
}

// Verb joins the principal to the tool in the card's heading.
func (c *card) Verb() string {
	return map[record.Status]string{
		record.StatusPending: "wants to call", record.StatusApproved: "may call", record.StatusDenied: "was refused a call to",
		record.StatusExpired: "asked to call", record.StatusRunning: "is calling", record.StatusDone: "called",
		record.StatusFailed: "tried to call", record.StatusUnknown: "may have called", record.StatusUndone: "called",
	}[c.Status]
}

// Editable is the arguments as a reviewer would edit them, or nothing if they cannot be.
func (c *card) Editable() string {
	if c.Undoes != "" || c.Arguments.Kind() != '{' || len(c.Arguments) > maxShown {
		return ""
	}
	return laidOut(c.Arguments, true)
}

// Edits draws the replacements that the arguments ask for.
func (c *card) Edits() string {
	if len(c.Arguments) > maxShown {
		return ""
	}
	arguments, _ := record.Decode(c.Arguments) // erased arguments hold none
	return edits(arguments)
}

// edits finds pairs of texts such as oldText and newText, or old_string and new_string, as editing tools take.
func edits(value any) string {
	var diff strings.Builder
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			diff.WriteString(edits(item))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			rest, isOld := strings.CutPrefix(name, "old")
			before, isText := value[name].(string)
			if after, paired := value["new"+rest].(string); isOld && isText && paired && len(before)+len(after) <= maxEdit {
				diff.WriteString(udiff.Unified(name, "new"+rest, before+"\n", after+"\n"))
			}
			diff.WriteString(edits(value[name]))
		}
	}
	return diff.String()
}

// step is an action as a timeline unfolds it.
func (v visit) step() (any, error) { return v.card(v.id) }

type undoPlan struct {
	api.UndoPlan
	Restore journalled.Restore
}

func (v visit) undoPlan() (any, error) {
	plan, err := api.PlanUndo.Do(v.ctx, v.client, api.Ref{ID: v.id})
	if err != nil || !plan.Files {
		return undoPlan{UndoPlan: plan}, err
	}
	dryRun, err := api.PlanRestores.Do(v.ctx, v.client, api.Sequence{IDs: []string{plan.Undoes}})
	return undoPlan{plan, dryRun.Restores[plan.Undoes]}, err
}
