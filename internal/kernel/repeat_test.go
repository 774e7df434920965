package kernel_test

import (
	"strings"
	"testing"
	"time"

	"writ/internal/kernel"
	"writ/internal/record"
)

func TestTheTableOfRepeats(t *testing.T) {
	ran := func(status record.Status, effect record.EffectStatus, verification string) record.Action {
		return record.Action{Status: status, TicketStatus: record.Executed, Receipts: []*record.Receipt{{Status: effect, Verification: verification}}}
	}
	done, partial := ran(record.StatusDone, record.EffectConfirmed, record.NotAvailable), ran(record.StatusFailed, record.EffectPartial, record.NotAvailable)
	partial.Incident = &record.Incident{}
	undelivered, undone := done, ran(record.StatusUndone, record.EffectCompensated, record.NotAvailable)
	undelivered.Undelivered, undone.DecidedBy = true, "reviewer"
	names := map[kernel.Repeat]string{kernel.Fresh: "fresh", kernel.Resume: "resume", kernel.Join: "join", kernel.Deliver: "deliver", kernel.Recall: "recall"}

	// The columns: a plain retry; one past the window; of an idempotent tool; of a repeatable tool; a late resend.
	calls := []kernel.Match{{Now: now}, {Now: now.Add(time.Minute)}, {Now: now, Idempotent: true}, {Now: now, Repeatable: true}, {Now: now.Add(time.Hour), Same: true, Repeatable: true}}
	for name, c := range map[string]struct {
		prior record.Action
		fates string
	}{
		"pending":            {record.Action{Status: record.StatusPending}, "resume resume resume resume resume"},
		"approved":           {record.Action{Status: record.StatusApproved}, "resume resume resume resume resume"},
		"in flight":          {ran(record.StatusRunning, record.EffectPending, record.Unverified), "join join join fresh join"},
		"unknown":            {ran(record.StatusUnknown, record.EffectUnknown, record.NotAvailable), "recall recall recall fresh recall"},
		"partial":            {partial, "recall recall recall fresh recall"},
		"denied by a person": {record.Action{Status: record.StatusDenied, DecidedBy: "reviewer"}, "recall fresh recall fresh recall"},
		"undone":             {undone, "recall fresh recall fresh recall"},
		"undelivered":        {undelivered, "deliver fresh deliver fresh deliver"},
		"completed":          {done, "recall fresh fresh fresh recall"},
		"failed, unverified": {ran(record.StatusFailed, record.EffectFailed, record.NotAvailable), "recall fresh fresh fresh recall"},
		"failed, verified":   {ran(record.StatusFailed, record.EffectFailed, record.Verified), "fresh fresh fresh fresh recall"},
		"denied by a rule":   {record.Action{Status: record.StatusDenied}, "fresh fresh fresh fresh fresh"},
		"expired":            {record.Action{Status: record.StatusExpired}, "fresh fresh fresh fresh fresh"},
	} {
		c.prior.Operation, c.prior.Changed = &record.Operation{}, now
		var got []string
		for _, m := range calls {
			m.Prior, m.Window = &c.prior, time.Minute
			got = append(got, names[m.Fate()])
		}
		if strings.Join(got, " ") != c.fates {
			t.Errorf("%s: got %v, want %s", name, got, c.fates)
		}
	}
	for name, prior := range map[string]*record.Action{"no match": nil, "a read": {Status: record.StatusDone, Changed: now}} {
		if fate := (kernel.Match{Prior: prior, Now: now, Window: time.Minute}).Fate(); fate != kernel.Fresh {
			t.Errorf("%s: got %s", name, names[fate])
		}
	}
}
