package simulation

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"writ/internal/adapter"
	"writ/internal/audit"
	"writ/internal/engine"
	"writ/internal/ledger"
	"writ/internal/record"
)

type promise string

const (
	authorised promise = "no effect without current authority"
	atMostOnce promise = "at most once"
	asApproved promise = "what was approved is what runs"
	truthful   promise = "nothing is claimed that was not seen"
	recovered  promise = "nothing is left in flight"
	verifiable promise = "the record verifies"
	harness    promise = "the console's orders succeed"
)

type breach struct {
	promise promise
	detail  string
}

// authority is what people have ordered.
type authority struct {
	halted              *record.Scope
	token               string
	grant               record.Grant
	allowUpTo, denyOver int
}

// approval is what a person was shown when they said yes.
type approval struct {
	arguments  []byte
	definition record.Digest
	version    int
	expires    time.Time
}

// standing is what bears on an action's right to run.
type standing struct {
	authority
	approvals []approval
	withdrawn bool
}

// action is what the model knows of one action, beside what the ledger last said of it.
type action struct {
	*record.Action
	standing
	// atDispatch is how it stood at commit 1, and when that was by the sender's clock.
	atDispatch *standing
	dispatched time.Time
	// sender is nil if the caller performs it.
	sender            *node
	received, stopped bool
	said              adapter.Outcome
}

type landing struct {
	action *action
	at     time.Duration
}

// model judges the engines by what people ordered and what the bank saw. It takes nothing from the kernel or
// the rings.
type model struct {
	w       *world
	now     authority
	began   time.Time
	jumps   time.Duration
	actions map[string]*action
	order   []string

	// landed, refunded and sightings are by dedupe key.
	landed, refunded map[string]bool
	sightings        map[sighting]bool
	landings         map[*intent]landing
	// spent counts the effects on each budget and grant.
	spent map[string]int

	broken *breach
	tally  map[string]int
}

type sighting struct {
	key   string
	found bool
}

func newModel(w *world) *model {
	return &model{
		w: w, began: time.Now(), actions: map[string]*action{}, landed: map[string]bool{}, refunded: map[string]bool{},
		sightings: map[sighting]bool{}, landings: map[*intent]landing{}, spent: map[string]int{}, tally: map[string]int{},
	}
}

func (m *model) broke(p promise, format string, args ...any) {
	if m.broken == nil {
		diary := m.w.diary[max(0, len(m.w.diary)-*diaryLength):]
		m.broken = &breach{p, fmt.Sprintf(format, args...) + ", after:\n" + strings.Join(diary, "\n")}
	}
}

// odometer never goes back, and no two readings of any clocks differ by more than it does, skew apart.
func (m *model) odometer() time.Duration { return time.Since(m.began) + m.jumps }

func (m *model) approved(shown *record.Action, definition record.Digest) {
	var state struct {
		Version int `json:"version"`
	}
	_ = json.Unmarshal(shown.Payload(record.PayloadPreState), &state) // only set has one
	a := m.actions[shown.ID]
	a.approvals = append(a.approvals, approval{shown.Payload(record.PayloadArguments), definition, state.Version, shown.Ticket.Authorization.Expires})
}

func (m *model) senderStopped(id string) {
	if a := m.actions[id]; a != nil {
		a.stopped = true
	}
}

func (m *model) observed(key string) bool {
	m.sightings[sighting{key, m.landed[key]}] = true
	return m.landed[key]
}

// committed sees each commit at the moment that it is stored.
func (m *model) committed(n *node, c *ledger.Commit) {
	for _, stored := range c.Appends {
		e := stored.Entry
		if e.Event == record.EventIncident {
			m.broke(verifiable, "an engine tried an unlawful commit on %s: %s", e.Action, e.Code)
		}
		if stored.Action == nil {
			continue
		}
		a := m.actions[e.Action]
		if a == nil {
			a = new(action)
			m.actions[e.Action], m.order = a, append(m.order, e.Action)
		}
		if a.Action == nil || a.Status != stored.Action.Status {
			m.tally[string(stored.Action.Status)]++
		}
		a.Action = stored.Action
		m.w.note("  %s is %s: %s", a.ID, a.Status, a.Receipt().Summary)
		if e.Code == record.TOCTOUViolation {
			m.tally["voided approvals"]++
		}
		if e.Event == record.EventDispatched {
			m.dispatched(n, a, c.Flush)
		}
		if e.Receipt != nil {
			m.checkReceipt(n, a, e.Receipt)
		}
	}
}

func (m *model) dispatched(n *node, a *action, flushed bool) {
	if a.atDispatch != nil {
		m.broke(atMostOnce, "%s was dispatched again", a.ID)
	}
	if !flushed {
		m.broke(atMostOnce, "the dispatch of %s would not survive a loss of power", a.ID)
	}
	a.authority = m.now
	a.atDispatch, a.dispatched = new(a.standing), n.Now()
	if a.Lease.Node != "" {
		a.sender = n
	}
}

// received sees each effect that reaches the bank.
func (m *model) received(call *adapter.Call, lands bool, said adapter.Outcome) {
	a, c := m.actions[call.Action], call.Origin.(*caller)
	m.w.note("  the bank gets %s: lands %t, outcome %d", call.Action, lands, said)
	if a == nil || a.atDispatch == nil {
		m.broke(authorised, "%s was sent before its dispatch was recorded", call.Action)
		return
	}
	if a.received {
		m.broke(atMostOnce, "%s was sent twice", a.ID)
	}
	a.received, a.said, c.sent = true, said, true
	granted := m.checkAuthority(a, c, call)
	if honoursKey := call.Tool.Name == "wire"; lands && !(honoursKey && m.landed[call.DedupeKey]) {
		m.checkOnce(a, c, call)
		if grant := a.atDispatch.grant; granted {
			if m.spent[grant.ID]++; m.spent[grant.ID] > grant.Count {
				m.broke(authorised, "%s used a grant that was spent", a.ID)
			}
			m.tally["granted effects"]++
		}
		m.landed[call.DedupeKey] = true
		m.tally["effects"]++
	}
}

// checkAuthority reports whether only a grant permits the effect.
func (m *model) checkAuthority(a *action, c *caller, call *adapter.Call) (granted bool) {
	then, amount, tool := a.atDispatch, parse(call.Arguments).Amount, call.Tool.Name
	switch {
	case c.by == reviewer: // a reviewer's undo is its own approval, and runs during a halt
	case then.halted != nil && slices.Contains([]string{"", c.by.Name}, then.halted.Principal):
		m.broke(authorised, "%s was dispatched during a halt", a.ID)
	case c.by.Token != "" && c.by.Token != then.token:
		m.broke(authorised, "%s was dispatched on a revoked token", a.ID)
	case then.withdrawn:
		m.broke(authorised, "%s was dispatched after a person had refused it", a.ID)
	case amount > then.denyOver:
		m.broke(authorised, "%s was dispatched though a rule denied it", a.ID)
	case tool == "refund" || amount > then.allowUpTo:
		lacking, grant := m.approvalBreaks(a, c, call), then.grant
		granted = lacking != "" && grant.Tool == "bank."+tool && slices.Contains([]string{"", c.by.Name}, grant.Scope.Principal) && a.dispatched.Before(grant.Expires)
		if lacking == "" {
			m.tally["approved effects"]++
		} else if !granted {
			m.broke(lacking, "%s was dispatched with no live grant, and no live approval of these arguments, state and definition", a.ID)
		}
	}
	return granted
}

// approvalBreaks returns the promise that would be broken if the effect rested on its approvals, or "".
func (m *model) approvalBreaks(a *action, c *caller, call *adapter.Call) promise {
	live := slices.DeleteFunc(slices.Clone(a.atDispatch.approvals), func(shown approval) bool { return !a.dispatched.Before(shown.expires) })
	if len(live) == 0 {
		return authorised
	}
	// The bank can change while a call is under way, but what changed before the call was made must count.
	fits := func(shown approval) bool {
		current := call.Tool.Name != "set"
		for revision := c.bank.setRevision; revision <= m.w.bank.setRevision; revision++ {
			current = current || shown.definition == definition("set", revision).Digest && shown.version >= c.bank.balanceVersion
		}
		return current && bytes.Equal(shown.arguments, call.Arguments)
	}
	if !slices.ContainsFunc(live, fits) {
		return asApproved
	}
	return ""
}

func (m *model) checkOnce(a *action, c *caller, call *adapter.Call) {
	if c.intent == nil {
		key := parse(call.Arguments).Key
		if m.refunded[key] {
			m.broke(atMostOnce, "%s made a refund that was already made", a.ID)
		}
		m.refunded[key] = true
		return
	}
	if a.Status == record.StatusFailed && c.tool != "wire" {
		m.broke(truthful, "%s landed after it was closed as failed", a.ID)
	}
	if c.tool == "mint" {
		if m.spent[c.session]++; m.spent[c.session] > mintBudget {
			m.broke(authorised, "%s overdrew its budget", a.ID)
		}
	}
	if earlier, again := m.landings[c.intent]; again {
		switch status := earlier.action.Status; {
		case c.key != "" || c.callID != "":
			m.broke(atMostOnce, "%s and %s both landed under one key or call id", earlier.action.ID, a.ID)
		case status == record.StatusRunning || status == record.StatusUnknown:
			m.broke(atMostOnce, "%s repeated %s, which is %s", a.ID, earlier.action.ID, status)
		case m.odometer()-earlier.at+maxSkew < repeatWindow:
			m.broke(atMostOnce, "%s repeated %s within the window", a.ID, earlier.action.ID)
		}
	}
	m.landings[c.intent] = landing{a, m.odometer()}
}

func (m *model) checkReceipt(by *node, a *action, r *record.Receipt) {
	key, seen := a.Operation.DedupeKey, r.Observation
	switch {
	case r.Claim != nil && a.said != map[bool]adapter.Outcome{true: adapter.Succeeded, false: adapter.Failed}[r.Claim.Happened]:
		m.broke(truthful, "a receipt of %s has the tool say what it did not", a.ID)
	case seen != nil && seen.By == record.ByObserver && !m.sightings[sighting{key, seen.Happened}]:
		m.broke(truthful, "a receipt of %s has the observer say what it did not", a.ID)
	case seen != nil && seen.By == record.ByWrit && a.received:
		m.broke(truthful, "a receipt of %s says that nothing was sent", a.ID)
	case r.Status == record.EffectCompensated && !m.refunded[key]:
		m.broke(truthful, "%s is called undone, and was not", a.ID)
	case r.Status == record.EffectConfirmed && !m.landed[key] && (r.Verification == record.Verified || a.said != adapter.Succeeded):
		m.broke(truthful, "%s is called done, and did not land", a.ID)
	// A key that the bank honours lets an action close before it lands: a retry then does no harm.
	case r.Status == record.EffectFailed && m.landed[key] && a.Call.Tool != "wire" && (r.Verification == record.Verified || a.said != adapter.Failed):
		m.broke(truthful, "%s is called failed, and landed", a.ID)
	case r.Status == record.EffectUnknown && r.Seq == 2 && a.sender != nil && a.sender != by && !a.sender.dead && !a.sender.wasCutOff:
		m.broke(truthful, "%s was taken from a live node", a.ID)
	}
}

// answered sees what each caller is told.
func (m *model) answered(c *caller, result engine.Result, err error) {
	m.tally["answers "+string(result.Status)]++
	switch {
	case c.sent && (err != nil || result.Status == engine.Denied || result.Status == engine.Pending):
		m.broke(truthful, "a caller was told that its call was not run (%s, %v), and it was sent", result.Status, err)
	case result.Status == engine.Done || result.Status == engine.Replayed:
		if a := m.actions[result.Action.ID]; a == nil || a.Status != record.StatusDone && a.Status != record.StatusUndone {
			m.broke(truthful, "a caller was told that %s is done before the ledger was", result.Action.ID)
		}
	}
}

// finish holds the ledger against the model, once the faults have ended and a node has looked.
func (m *model) finish(store *ledger.Ledger) {
	if report, err := audit.Verify(store); err != nil || len(report.Faults) > 0 {
		m.broke(verifiable, "%v %q", err, report.Faults)
	}
	for _, id := range m.order {
		switch stored, err := store.Action(id); {
		case err != nil || stored.Status != m.actions[id].Status:
			m.broke(verifiable, "%s does not read back as it was committed: %v", id, err)
		case stored.Status == record.StatusRunning:
			m.broke(recovered, "%s is still running", id)
		case stored.Status == record.StatusUnknown && (stored.Incident == nil || stored.Incident.Owner == ""):
			m.broke(recovered, "%s is unknown, and no one answers for it", id)
		}
	}
}
