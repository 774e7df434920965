package index

import (
	"math/bits"
	"strconv"
	"strings"
	"time"

	"writ/internal/record"
)

// Metric is something that is counted over time.
type Metric string

// The metrics, and what their labels are.
const (
	Calls           Metric = "calls"           // "read" or "effect"
	Blocks          Metric = "blocks"          // the trigger that refused a call, or "reviewer"
	Halts           Metric = "halts"           // none
	Tickets         Metric = "tickets"         // the status that a revision began in
	Irreversibility Metric = "irreversibility" // the class of each action's first ticket
	Latency         Metric = "latency"         // from dispatch to outcome: a power of two of milliseconds that it was under
	Waiting         Metric = "waiting"         // from being held to a person's decision, labelled as Latency is
	Asks            Metric = "asks"            // "ASKER TOOL", for each ask that a person answered; ASKER is a rule's id, a default or a trigger
	Approved        Metric = "approved"        // the same, for those that were approved
	Drift           Metric = "drift"           // the band; Total sums delta_tools
)

// The grains at which tallies are kept.
const (
	Minutely = time.Minute
	Hourly   = time.Hour
)

// Tally is one metric's count under one label in one period. Total is in milliseconds for the two durations.
type Tally struct {
	Start  time.Time `json:"start"`
	Metric Metric    `json:"metric"`
	Label  string    `json:"label"`
	Count  int64     `json:"count"`
	Total  float64   `json:"total"`
}

type tallyKey struct {
	grain  time.Duration
	start  int64
	metric Metric
	label  string
}

func (b *batch) count(at time.Time, metric Metric, label string, amount float64) {
	for _, grain := range []time.Duration{Minutely, Hourly} {
		key := tallyKey{grain, at.Truncate(grain).Unix(), metric, label}
		if b.tallies[key] == nil {
			b.tallies[key] = new(Tally)
		}
		b.tallies[key].Count++
		b.tallies[key].Total += amount
	}
}

func (b *batch) time(at time.Time, metric Metric, since time.Time) {
	took := max(0, at.Sub(since))
	b.count(at, metric, strconv.Itoa(1<<bits.Len64(uint64(took.Milliseconds()))), took.Seconds()*1000)
}

func (b *batch) tallyEntry(e *record.Entry) {
	for _, s := range e.Settings {
		if s.Kind == record.KindHalt && s.Value.Kind() != 'n' {
			b.count(e.Time, Halts, "", 0)
		}
	}
	if e.Step == 1 {
		b.count(e.Time, Calls, map[bool]string{true: "effect", false: "read"}[e.Operation != nil], 0)
	}
	if e.Ticket != nil {
		if b.count(e.Time, Tickets, string(e.TicketStatus), 0); e.Step == 1 {
			b.count(e.Time, Irreversibility, e.Ticket.IrreversibilityClass(), 0)
		}
	}
	if e.Event == record.EventRejected {
		b.count(e.Time, Blocks, "reviewer", 0)
	}
	if gate := e.Gate; gate != nil {
		if e.Event == record.EventRefused && len(gate.Precedence) > 0 {
			b.count(e.Time, Blocks, string(gate.Ring(gate.Precedence[0]).Trigger), 0)
		}
		metrics := gate.Ring(record.Drift).Metrics
		if delta, measured := metrics["delta_tools"].(float64); measured {
			band, _ := metrics["band"].(string)
			b.count(e.Time, Drift, band, delta)
		}
	}
}

func (b *batch) tallyMove(e *record.Entry, a *action, to record.Status) {
	switch {
	case a.status == record.StatusRunning && to != a.status:
		b.time(e.Time, Latency, a.since)
	case a.status == record.StatusPending && (e.Event == record.EventApproved || e.Event == record.EventRejected):
		b.time(e.Time, Waiting, a.since)
		for asker := range strings.FieldsSeq(a.asked) {
			if b.count(e.Time, Asks, asker+" "+a.tool, 0); e.Event == record.EventApproved && e.Ticket == nil { // narrowing is not approving anyway
				b.count(e.Time, Approved, asker+" "+a.tool, 0)
			}
		}
	}
}

// askers names what held a call: the rules or default that asked, or else another ring's trigger.
func askers(e *record.Entry) (names []string) {
	for _, ring := range e.Gate.Rings {
		switch {
		case ring.Recommendation != record.AskFirst:
		case ring.Ring == record.Policy && ring.Trigger != "degraded":
			names = append(names, e.Turn.QuorumSources...)
		default:
			names = append(names, string(ring.Trigger))
		}
	}
	return names
}

// Tallies returns every tally of a grain since a time, oldest first.
func (x *Index) Tallies(grain time.Duration, since time.Time) ([]Tally, error) {
	rows, err := x.db.Query("SELECT start, metric, label, count, total FROM tallies WHERE grain = ? AND start >= ? ORDER BY start", int64(grain), since.Truncate(grain).Unix())
	return collect(rows, err, func(t *Tally) error {
		var start int64
		err := rows.Scan(&start, &t.Metric, &t.Label, &t.Count, &t.Total)
		t.Start = time.Unix(start, 0).UTC()
		return err
	})
}
