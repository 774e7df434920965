package mcp

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The protocol has two eras. In the modern one every request stands alone; the legacy one opens a session.
const (
	Modern = "2026-07-28"
	Legacy = "2025-11-25"
)

// Versions are the revisions that writ speaks, newest first.
var Versions = []string{Modern, Legacy, "2025-06-18", "2025-03-26", "2024-11-05"}

// IsLegacy reports whether a revision is a known one of the legacy era.
func IsLegacy(version string) bool { return slices.Contains(Versions[1:], version) }

// Keys of _meta.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
	MetaProgress     = "progressToken"
)

// Methods that both sides of the relay treat specially.
const (
	CallTool         = "tools/call"
	ReadResource     = "resources/read"
	Listen           = "subscriptions/listen"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	Cancelled        = "notifications/cancelled"
	Progress         = "notifications/progress"
	Log              = "notifications/message"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	ResourceUpdated  = "notifications/resources/updated"
)

// Lists are the lists whose changes a server announces, with the notification and the modern filter for each.
var Lists = []struct{ Capability, Changed, Filter string }{
	{"tools", ToolsChanged, "toolsListChanged"},
	{"prompts", PromptsChanged, "promptsListChanged"},
	{"resources", ResourcesChanged, "resourcesListChanged"},
}

// Self is how writ introduces itself.
var Self = func() jsontext.Value {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		version = build.Main.Version
	}
	return JSON(Fields("name", "writ", "version", version))
}()

// Meta returns the _meta of params or a result, less the keys that are writ's and so are never passed on.
func (o Object) Meta() Object {
	return slices.DeleteFunc(o.Object("_meta"), func(m Member) bool { return len(m.Name) >= 5 && strings.EqualFold(m.Name[:5], "writ/") })
}

// WithMeta returns params or a result with its _meta replaced.
func (o Object) WithMeta(meta Object) Object {
	if len(meta) == 0 {
		return o.Without("_meta")
	}
	return o.With("_meta", meta)
}

// Client is whom a connection to a server is made for.
type Client struct {
	Version            string
	Info, Capabilities jsontext.Value
	// Notify takes the notifications that belong to no request. Optional.
	Notify func(*Message)
	// Ask answers the server's requests that belong to none of the client's. Optional.
	Ask func(ctx context.Context, method string, params Object) (Object, error)
}

// Origin is the client's request that a request to a server is made for.
type Origin struct {
	// Params are the client's own, whole.
	Params Object
	// Notify takes the request's progress and logs. Optional.
	Notify func(*Message)
	// Ask takes an input_required result, whichever era the server is of, and returns the inputResponses. Optional.
	Ask func(ctx context.Context, question Object) (Object, error)
	// Sending is told when an effect is about to be sent. Optional.
	Sending func()
}

// Hello is what a server says of itself.
type Hello struct {
	Version      string
	Info         jsontext.Value
	Capabilities Object
	// Rest is everything else, such as its instructions.
	Rest Object
}
