// Package adapter is the one interface through which the engine reaches the things that perform effects.
package adapter

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/record"
)

// Adapter performs the tools of one target. It decides nothing, and never sends a call twice.
type Adapter interface {
	Target() Target
	// Tools lists what the target offers, connecting if need be. Unless fresh is set it may answer from memory,
	// and then returns the same Listing for as long as nothing has changed.
	Tools(ctx context.Context, fresh bool) (*Listing, error)
	// Preview says what a call would be bound by. It changes nothing.
	Preview(ctx context.Context, call *Call) (Preview, error)
	// Dispatch performs the call. The context ends on a veto or at the lease's deadline, and not when the
	// caller leaves. Only the engine calls it.
	Dispatch(ctx context.Context, call *Call) Reply
}

// Target is where an adapter's effects land. Repeats and pins are per target.
type Target struct {
	// Label is safe to record, as in "https://bank.example.com" or "stdio:npx".
	Label string
	// Identity tells this target from any other. It may hold secrets, and only its keyed hash is stored.
	Identity string
	// Dir is the folder that a command runs in.
	Dir string
	// Preset names the built-in settings for the target's tools, if it has any.
	Preset string
}

// Listing is the tools of a target at one moment. It is never modified.
type Listing struct{ Tools []Tool }

// Tool is one entry of a Listing.
type Tool struct {
	Name string
	// Definition is an MCP tool object, and Digest its record.SumDefinition.
	Definition jsontext.Value
	Digest     record.Digest
	// Builtin marks a tool that writ itself defines, which needs no pin and is not listed to agents.
	Builtin bool
	// Journalled marks a tool whose changes are recorded, so that they can be rolled back.
	Journalled bool
}

// NewTool digests a definition.
func NewTool(name string, definition jsontext.Value) (Tool, error) {
	digest, err := record.SumDefinition(definition)
	return Tool{Name: name, Definition: definition, Digest: digest}, err
}

// Call is one use of a tool.
type Call struct {
	Tool Tool
	// Arguments are the bytes that were judged, to be sent as they are.
	Arguments jsontext.Value
	// Origin is what the frontend wants its adapter to have, such as the way back to an MCP client.
	// It is nil for the calls that the engine makes itself: pre-state reads, observers and undos.
	Origin any

	// The rest is set for Dispatch only. RequestID and DedupeKey are empty for a read.
	Action    string
	RequestID string
	DedupeKey string
	// KeyHeader names an HTTP header that should carry DedupeKey.
	KeyHeader string
	Bounds    record.Bounds
	// Continue gates and records the answers to a question that the tool asked in mid-call.
	// They may be passed on only if it returns nil.
	Continue func(answers jsontext.Value) error
	// Late takes an answer that arrives after Dispatch has returned Lost.
	Late func(Reply)
}

// Preview is what an adapter knows of a call before it runs.
type Preview struct {
	// Contained says that the call will be confined and can be undone; Offline, confined with no network.
	Contained, Offline bool
	// Caution says why a call that is normally contained is not.
	Caution string
	// Opaque says that Vars does not show all that the call would do.
	Opaque bool
	// Vars are further variables for rules.
	Vars map[string]any
	// Sandbox describes the confinement, as canonical JSON, and Secrets names those that the call can use.
	Sandbox jsontext.Value
	Secrets []string
	// PreState is the state that an approval should be bound to.
	PreState jsontext.Value
}

// Outcome is how a dispatch ended, as far as the adapter can tell.
type Outcome int

// The outcomes. The zero value is the cautious one.
const (
	// Lost means that the call may have been received, and no answer came.
	Lost Outcome = iota
	// NotSent means that the tool certainly did not act.
	NotSent
	// Succeeded and Failed are the tool's own word.
	Succeeded
	Failed
	// Partial means that the call was seen to make some of its changes. Remains must say what is left.
	Partial
)

// Reply is the end of a dispatch.
type Reply struct {
	Outcome Outcome
	// Result is the tool's answer, and Fault a protocol error that it gave in place of one.
	Result, Fault jsontext.Value
	// Cause explains Lost, NotSent and Partial.
	Cause string

	// Changes are what the adapter itself saw change, and Rollback the handle that takes them back.
	Changes  []record.Change
	Rollback string
	// Remains names what cannot be taken back.
	Remains []string
	// Envelope describes the confinement that was really obtained, as JSON.
	Envelope jsontext.Value
	// Exceeded says that the tool did more than its manifest declares.
	Exceeded bool
}
