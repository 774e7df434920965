package journalled

import (
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"writ/internal/adapter"
	"writ/internal/host/journal"
	"writ/internal/host/sandbox"
)

// Server journals the effects of a server that runs in a sandbox. Effects on the same folders take turns, in other
// processes too, so that each can be undone alone. Reads do not wait.
type Server struct {
	adapter.Adapter
	Folders Folders
	Policy  sandbox.Policy
	// Process is the server's, once it has started.
	Process atomic.Pointer[sandbox.Process]

	mu             sync.Mutex
	listed, marked *adapter.Listing
	opener         *sandbox.Process
	opened         *journal.Written
}

// Tools implements adapter.Adapter.
func (s *Server) Tools(ctx context.Context, fresh bool) (*adapter.Listing, error) {
	listing, err := s.Adapter.Tools(ctx, fresh)
	if err != nil || len(s.Folders.Paths) == 0 {
		return listing, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if listing != s.listed {
		s.listed, s.marked = listing, new(adapter.Listing)
		for _, tool := range listing.Tools {
			tool.Journalled = !tool.Builtin
			s.marked.Tools = append(s.marked.Tools, tool)
		}
	}
	return s.marked, nil
}

// Preview implements adapter.Adapter.
func (s *Server) Preview(ctx context.Context, call *adapter.Call) (adapter.Preview, error) {
	inner, err := s.Adapter.Preview(ctx, call)
	if err != nil {
		return inner, err
	}
	var tool struct {
		Annotations map[string]any `json:"annotations"`
	}
	_ = json.Unmarshal(call.Tool.Definition, &tool) // no hints is the cautious reading
	if !call.Tool.Journalled || tool.Annotations["readOnlyHint"] == true {
		return inner, nil
	}
	enforcement, err := sandbox.Probe(s.Policy)
	if err != nil {
		return inner, err
	}
	p := s.Folders.Preview(enforcement, s.Policy.Network)
	p.Secrets = inner.Secrets
	// A tool's whole purpose may lie at one of those hosts, where the journal does not reach.
	if p.Contained && len(s.Policy.Network) > 0 && tool.Annotations["openWorldHint"] != false {
		p.Contained, p.Caution = false, "its server can reach "+strings.Join(s.Policy.Network, ", ")+", where nothing can be undone"
	}
	return p, nil
}

// Dispatch implements adapter.Adapter.
func (s *Server) Dispatch(ctx context.Context, call *adapter.Call) adapter.Reply {
	if call.RequestID == "" || !call.Tool.Journalled {
		return s.Adapter.Dispatch(ctx, call)
	}
	release, err := s.Folders.Journal.Exclusive(ctx, s.Folders.Paths)
	if err != nil {
		return adapter.Reply{Outcome: adapter.NotSent, Cause: err.Error()}
	}
	defer release()
	return s.Folders.Record(call, 0, func() (adapter.Reply, *journal.Written) {
		reply := s.Adapter.Dispatch(ctx, call)
		process := s.Process.Load()
		s.Folders.Account(&reply, process.Envelope(), process.Connections())
		return reply, s.written(process)
	})
}

// written returns all that the server has opened for writing since it started, as it may keep a file open from
// call to call. It returns nil once that is not known.
func (s *Server) written(process *sandbox.Process) *journal.Written {
	const maxOpened = 100_000
	paths, complete := process.Written()
	s.mu.Lock()
	defer s.mu.Unlock()
	if process != s.opener {
		s.opener, s.opened = process, journal.NewWritten(nil)
	}
	if s.opened != nil && complete && s.opened.Add(paths) <= maxOpened {
		return s.opened
	}
	s.opened = nil
	return nil
}

// Close closes the server's own adapter.
func (s *Server) Close() error {
	if closer, ok := s.Adapter.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
