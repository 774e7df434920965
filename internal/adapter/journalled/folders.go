// Package journalled puts the journal around other adapters' calls, and offers the tool that takes them back.
package journalled

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/host/egress"
	"writ/internal/host/journal"
	"writ/internal/host/sandbox"
	"writ/internal/record"
)

// maxNamed bounds the paths that a reason or a receipt names one by one.
const maxNamed = 100

// Folders are what calls may write.
type Folders struct {
	Journal *journal.Journal
	Paths   []string

	latest atomic.Pointer[journal.Snapshot]
}

// confinement is a ticket's account of the sandbox. Paths go in the pre-state, which can be erased.
type confinement struct {
	Confined bool     `json:"confined"`
	Layers   []string `json:"layers"`
	Network  []string `json:"network"`
	// Covered says that the journal holds all that is in the folders, but for those that it leaves out.
	Covered bool `json:"journalled"`
}

// Preview describes a call that would run under the given enforcement. It is contained if it is confined, and the
// journal can cover its folders.
func (f *Folders) Preview(enforcement sandbox.Enforcement, network []string) adapter.Preview {
	p := adapter.Preview{Offline: enforcement.Confined && len(network) == 0}
	gaps, _ := f.snapshot()
	if p.Contained = enforcement.Confined && len(gaps) == 0 && len(f.Paths) > 0; len(gaps) > 0 {
		p.Caution = "not all that it might change could be undone: " + strings.Join(some(gaps, 3), "; ")
	}
	p.Sandbox = record.Canonical(confinement{enforcement.Confined, enforcement.Layers, network, len(gaps) == 0})
	p.PreState = record.Canonical(map[string]any{"journalled_folders": some(f.Paths, len(f.Paths)), "not_covered": some(gaps, maxNamed)})
	return p
}

// snapshot returns no snapshot if the folders cannot be journalled at all.
func (f *Folders) snapshot() (gaps []string, _ *journal.Snapshot) {
	snapshot, err := f.Journal.Snapshot(f.Paths, f.latest.Load())
	if f.latest.Store(snapshot); err != nil {
		return []string{err.Error()}, nil
	}
	return snapshot.Gaps, snapshot
}

// Record performs a call, and adds what it changed to its reply. The snapshot from Preview serves if it is younger
// than reuse. perform returns nil for the writes if it did not watch them.
func (f *Folders) Record(call *adapter.Call, reuse time.Duration, perform func() (adapter.Reply, *journal.Written)) adapter.Reply {
	var judged confinement
	_ = json.Unmarshal(call.Bounds.Sandbox, &judged) // a call that Preview did not see was promised nothing
	var gaps []string
	before := f.latest.Load()
	if before == nil || before.Age() >= reuse {
		gaps, before = f.snapshot()
	}
	var recording *journal.Recording
	if before != nil {
		var err error
		if recording, err = f.Journal.Begin(call.Action, before); err != nil {
			gaps, recording = []string{err.Error()}, nil
		}
	}
	if judged.Covered && len(gaps) > 0 {
		return adapter.Reply{Outcome: adapter.NotSent, Cause: "it could no longer be undone: " + strings.Join(some(gaps, 3), "; ")}
	}
	reply, written := perform()
	switch {
	case recording == nil:
		reply.Remains = append(reply.Remains, "all that it changed, which was not journalled: "+gaps[0])
	case reply.Outcome == adapter.NotSent:
		recording.Abandon()
	default:
		f.finish(recording, written, &reply, call.Action)
	}
	reply.Remains = some(reply.Remains, maxNamed)
	return reply
}

func (f *Folders) finish(recording *journal.Recording, written *journal.Written, reply *adapter.Reply, handle string) {
	outcome, after, err := recording.Finish(written)
	if f.latest.Store(after); err != nil {
		// The journal still has the snapshot from before, as it does after a crash.
		outcome = journal.Outcome{Handle: handle, Remains: []string{"what it made or rewrote, which could not be recorded: " + err.Error()}}
	} else {
		reply.Changes = changes(outcome.Changes)
	}
	reply.Rollback, reply.Remains = outcome.Handle, append(reply.Remains, outcome.Remains...)
	if reply.Outcome == adapter.Failed && reply.Rollback != "" {
		reply.Outcome, reply.Remains = adapter.Partial, slices.Insert(reply.Remains, 0, "the changes that it had made, until they are undone")
	}
}

// Account adds to a reply what the sandbox enforced, and the traffic that it let through.
func (f *Folders) Account(reply *adapter.Reply, envelope sandbox.Envelope, connections []egress.Connection) {
	var leftOut []string
	if snapshot := f.latest.Load(); snapshot != nil {
		leftOut = some(snapshot.LeftOut, maxNamed)
	}
	reply.Envelope, _ = json.Marshal(struct { // nothing in it can fail to encode
		sandbox.Envelope
		LeftOut     []string            `json:"not_journalled"`
		Connections []egress.Connection `json:"connections"`
	}{envelope, leftOut, connections}, mendText)
	hosts := map[string]bool{}
	for _, connection := range connections {
		if !hosts[connection.Host] {
			hosts[connection.Host], reply.Remains = true, append(reply.Remains, "what it sent to "+connection.Host)
		}
	}
}

var mendText = jsontext.AllowInvalidUTF8(true)

func changes(list []journal.Change) []record.Change {
	changes := make([]record.Change, len(list))
	for i, c := range list {
		changes[i] = record.Change{Kind: c.Kind(), Path: valid(c.Path)}
	}
	return changes
}

// valid makes a file's name fit for JSON.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// some returns the first few texts, and a count of the rest.
func some(texts []string, few int) []string {
	var shown []string
	for _, text := range texts[:min(few, len(texts))] {
		shown = append(shown, valid(text))
	}
	if len(texts) > few {
		shown = append(shown, fmt.Sprintf("and %d more", len(texts)-few))
	}
	return shown
}
