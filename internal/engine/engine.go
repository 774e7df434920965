// Package engine is the one path that every action takes: gather facts, decide, commit, dispatch, observe, commit.
// The kernel makes the decisions and the ledger keeps them; the engine does the waiting and the talking.
package engine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/ledger"
	"writ/internal/record"
)

// Ledger is the store, as *ledger.Ledger provides it. Tests put faults between the two.
type Ledger interface {
	ID() string
	Node() (string, error)
	Liveness(node string) (ledger.Liveness, error)
	Commit(*ledger.Commit) error
	Glance(record.Session) (ledger.Glance, error)
	Settings(after int64) ([]record.Setting, int64, error)
	Claimed([]ledger.Claim) ([]string, error)
	Spent(ledger.Account) (int64, error)
	Step(action string) (int, error)
	Action(id string) (*record.Action, error)
	History(id string) ([]*ledger.Stored, error)
	Latest(session record.Session, count int) ([]*ledger.Stored, error)
	Link(*ledger.Stored) (*record.Link, error)
	List(ledger.Filter) ([]ledger.Summary, error)
	Each(ledger.Filter, func(ledger.Summary) error) error
	Document(record.Digest) (jsontext.Value, error)
}

// Options are an engine's surroundings.
type Options struct {
	Ledger Ledger
	// Config returns the config as it is now, and the same pointer for as long as it is unchanged.
	Config func() *config.Config
	// MatchKey keys the hashes by which repeats are found. All nodes of a store share it.
	MatchKey []byte
	// User is the account that this node runs under.
	User string
	// Connect opens a configured server, for observers and undos that have no caller's connection to use.
	// The engine closes what it returns, if that is an io.Closer.
	Connect func(*config.Server) (adapter.Adapter, error)
	// Rollback offers the tool "undo", which takes {"handle": ...} from a receipt's rollback_handle.
	Rollback adapter.Adapter
	// Scrub removes secrets from JSON or text. It returns the same slice if there are none. Optional.
	Scrub func([]byte) []byte
	// Now is the clock. Optional.
	Now func() time.Time
}

// Engine is one node. It is safe for concurrent use.
type Engine struct {
	Options

	view      atomic.Pointer[view]
	reloading sync.Mutex
	lastID    atomic.Int64
	// node is this node's id, once it has dispatched anything.
	node atomic.Value
	// stored holds the digests of documents known to be in the ledger, and schemas the compiled input schemas.
	stored, schemas sync.Map
	// presets holds the preset of each target that has one, as the config may not know the target's command.
	presets sync.Map
	changes signals

	// life ends when the engine is told to stop waiting for its work.
	life context.Context
	stop context.CancelCauseFunc
	// work counts what Close waits for; chores counts what only ends with life.
	work, chores sync.WaitGroup

	mu          sync.Mutex
	closing     bool
	flights     map[string]*flight
	watching    bool
	connections map[string]adapter.Adapter
}

// New starts a node.
func New(options Options) *Engine {
	e := &Engine{Options: options, flights: map[string]*flight{}, connections: map[string]adapter.Adapter{}}
	if e.Now == nil {
		e.Now = time.Now
	}
	if e.Scrub == nil {
		e.Scrub = func(text []byte) []byte { return text }
	}
	e.life, e.stop = context.WithCancelCause(context.Background())
	e.view.Store(new(view))
	return e
}

var errClosing = errors.New("writ is shutting down")

// Close lets effects in flight finish and be recorded. When ctx ends it cancels them, and they become unknown.
func (e *Engine) Close(ctx context.Context) error {
	e.mu.Lock()
	e.closing = true
	e.mu.Unlock()
	defer context.AfterFunc(ctx, func() { e.stop(errClosing) })()
	e.work.Wait()
	e.stop(errClosing)
	e.chores.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	var err error
	for _, connection := range e.connections {
		if closer, ok := connection.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	clear(e.connections)
	return err
}

// now is the time as records hold it.
func (e *Engine) now() time.Time { return e.Now().UTC().Truncate(time.Microsecond) }

// hash is a keyed hash of a purpose and its parts. It can be kept when the parts are erased.
func (e *Engine) hash(purpose string, parts ...[]byte) (claim ledger.Claim) {
	mac := hmac.New(sha256.New, e.MatchKey)
	mac.Write([]byte(purpose))
	for _, part := range parts {
		mac.Write(fmt.Appendf(nil, " %d ", len(part)))
		mac.Write(part)
	}
	copy(claim[:], mac.Sum(nil))
	return claim
}
