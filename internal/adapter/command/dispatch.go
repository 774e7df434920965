package command

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/host/journal"
	"writ/internal/host/sandbox"
)

// freshSnapshot is how old the snapshot from Preview may be: long enough for the first commit, and shorter than
// a person takes over an edit.
const freshSnapshot = 100 * time.Millisecond

// Result is the tool's answer. A command's output goes to its caller, and is not kept.
type Result struct {
	Status int `json:"status"`
	// Cut says why the command was cut short, if it was.
	Cut string `json:"cut_short,omitzero"`
	// Sealed says that it was confined, and made no connection.
	Sealed       bool     `json:"sealed"`
	RefusedHosts []string `json:"refused_hosts,omitempty"`
	RefusedPaths []string `json:"refused_paths,omitempty"`
}

// Dispatch implements adapter.Adapter.
func (r *Runner) Dispatch(ctx context.Context, call *adapter.Call) adapter.Reply {
	var cut string
	reply := r.folders.Record(call, freshSnapshot, func() (adapter.Reply, *journal.Written) {
		ended, err := r.run(ctx)
		if err != nil {
			return adapter.Reply{Outcome: adapter.NotSent, Cause: err.Error()}, nil
		}
		result := Result{ended.Status, ended.Cut, !r.command.Unconfined && len(ended.Connections) == 0, ended.RefusedHosts, ended.RefusedPaths}
		reply := adapter.Reply{Outcome: adapter.Succeeded}
		reply.Result, _ = json.Marshal(result, jsontext.AllowInvalidUTF8(true)) // nothing in it can fail to encode
		r.folders.Account(&reply, ended.Envelope, ended.Connections)
		if r.command.Unconfined {
			reply.Remains = slices.Insert(reply.Remains, 0, "all that it did outside the journalled folders, as it ran unconfined")
		}
		if cut = ended.Cut; cut != "" && result.Sealed {
			reply.Outcome = adapter.Failed
		} else if cut != "" {
			reply.Outcome = adapter.Partial
		}
		if !ended.Attributed {
			return reply, nil
		}
		return reply, journal.NewWritten(ended.Written)
	})
	if cut != "" {
		reply.Cause = "it was cut short: " + cut
	}
	return reply
}

func (r *Runner) run(ctx context.Context) (sandbox.Result, error) {
	if r.Starting != nil {
		r.Starting()
	}
	process, err := sandbox.Start(ctx, r.command)
	if err != nil {
		return sandbox.Result{}, err
	}
	ended := make(chan sandbox.Result)
	go func() { ended <- process.Wait() }()
	for {
		select {
		case signal := <-r.Signals:
			_ = process.Signal(signal) // it may have ended
		case result := <-ended:
			return result, nil
		}
	}
}
