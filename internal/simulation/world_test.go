// Package simulation drives real engines on a real ledger through seeded faults, while a model that shares no
// logic with them checks the promises. Time is synctest's, and one goroutine moves at a time, so a seed repeats.
package simulation

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/ledger"
)

const (
	nodeCount    = 3
	maxSkew      = 2 * time.Second
	repeatWindow = 10 * time.Minute
	mintBudget   = 2
)

const configText = `
hold: 0s
repeat_window: %v
approval_lifetime: 30m
servers:
  bank:
    url: http://bank.invalid
    timeout: 1m
    tools:
      "{pay,ship,wire}":
        undo: {tool: refund, args: '{"key": key}'}
      "{ship,wire}":
        observe: {tool: find, args: '{"key": key}', happened: result.found, settle: 60ms}
      wire:
        idempotency: {argument: once}
      set:
        before: {tool: peek}
rules:
  - {tool: "bank.{pay,ship,wire,set}", when: args.amount <= %d, then: allow}
  - {tool: "bank.{pay,ship,wire,set}", when: args.amount > %d, then: deny}
  - {tool: bank.mint, then: allow}
budgets:
  - {tool: bank.mint, max: %d, per: session}
`

// world is one episode: a ledger, its nodes, a bank, and those who use them.
type world struct {
	t     *testing.T
	dice  *rand.Rand
	plant plant
	file  string
	model *model
	bank  bank
	temper

	config *config.Config
	jumped time.Duration
	nodes  []*node
	// console is a node that meets no faults and never waits its turn, so the model knows just when its orders hold.
	console *node
	intents []*intent
	serial  int
	// calm ends the faults.
	calm  bool
	diary []string
	tasks sync.WaitGroup

	mu      sync.Mutex
	arrived []*stop
	stopped []*stop
	busy    int
}

// node is one process.
type node struct {
	*engine.Engine
	w     *world
	name  string
	id    string
	store *ledger.Ledger
	way   *way
	skew  time.Duration
	// A node that is cutOff cannot reach the ledger, but can still send.
	dead, cutOff, wasCutOff bool
	// holding admits one waiting caller, as two could not be told apart when they wake.
	holding bool
}

// stop is a goroutine that waits at a boundary for its turn.
type stop struct {
	label string
	turn  chan struct{}
	// asleep is how many more steps it is passed over.
	asleep int
	// sending marks the boundary at which a long pause does most harm: after commit 1, and before the effect.
	sending bool
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, dice: rand.New(rand.NewPCG(seed, 0)), file: filepath.Join(quickDir(t), "ledger.db")}
	w.model, w.temper = newModel(w), w.newTemper()
	w.editRules()
	w.console = w.start()
	for range nodeCount {
		w.nodes = append(w.nodes, w.start())
	}
	w.replaceToken()
	return w
}

// quickDir prefers a folder in memory.
func quickDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "writ-simulation-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (w *world) must(err error) {
	if err != nil {
		w.model.broke(harness, "%v", err)
	}
}

func (w *world) next(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func (w *world) note(format string, args ...any) {
	w.diary = append(w.diary, fmt.Sprintf(format, args...))
}

func (w *world) chance(percent float64) bool { return !w.calm && w.dice.Float64()*100 < percent }

func pick[T any](w *world, among ...T) T { return among[w.dice.IntN(len(among))] }

func (w *world) start() *node {
	store, err := ledger.Open(w.file, "key")
	if err != nil {
		w.t.Fatal(err)
	}
	n := &node{w: w, name: w.next("node"), store: store, skew: time.Duration(w.dice.Int64N(int64(maxSkew)))}
	n.id, err = store.Node()
	w.must(err)
	n.way = &way{node: n}
	n.Engine = engine.New(engine.Options{
		Ledger: faultyLedger{store, n}, MatchKey: []byte("key"), User: "operator",
		Config:  func() *config.Config { return w.config },
		Connect: func(*config.Server) (adapter.Adapter, error) { return n.way, nil },
		Now:     func() time.Time { return time.Now().Add(w.jumped + n.skew) },
	})
	return n
}

// kill ends a node where it stands. Its goroutines run on, but reach neither the ledger nor the bank.
func (n *node) kill() {
	n.dead = true
	n.w.must(n.store.Close())
	n.w.tasks.Go(func() { _ = n.Close(ended()) })
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// pause waits at a boundary until the world gives this goroutine its turn. It reports whether the node still lives.
func (n *node) pause(boundary ...string) bool {
	w := n.w
	if n == w.console || n.dead {
		return !n.dead
	}
	s := &stop{label: n.name + " " + strings.Join(boundary, " "), sending: boundary[0] == "send", turn: make(chan struct{})}
	w.mu.Lock()
	w.arrived = append(w.arrived, s)
	w.mu.Unlock()
	<-s.turn
	return !n.dead
}

// spawn starts a task on a node, to move when its turn comes.
func (n *node) spawn(name string, task func()) {
	w := n.w
	w.busy++
	w.tasks.Go(func() {
		if n.pause(name) {
			task()
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.busy--
	})
}

// step lets one goroutine past its boundary, or makes something new happen.
func (w *world) step() {
	time.Sleep(time.Millisecond)
	synctest.Wait()
	slices.SortFunc(w.arrived, func(a, b *stop) int { return cmp.Compare(a.label, b.label) })
	for _, s := range w.arrived {
		if s.sending && w.chance(40) {
			s.asleep = w.dice.IntN(1200)
		} else if w.chance(4) {
			s.asleep = w.dice.IntN(200)
		}
	}
	w.stopped, w.arrived = append(w.stopped, w.arrived...), nil
	var ready []*stop
	for _, s := range w.stopped {
		if s.asleep--; s.asleep < 0 {
			ready = append(ready, s)
		}
	}
	switch {
	case !w.calm && w.busy < 16 && (len(ready) == 0 || w.chance(10)):
		pick(w, w.moves...)(w)
	case len(ready) > 0:
		s := pick(w, ready...)
		w.stopped = slices.DeleteFunc(w.stopped, func(other *stop) bool { return other == s })
		w.diary = append(w.diary, s.label)
		close(s.turn)
	}
	synctest.Wait()
}

// run plays an episode, until its steps are taken or a promise is broken.
func (w *world) run() {
	for steps := episodeSteps; steps > 0 && w.model.broken == nil; steps-- {
		w.step()
	}
	w.calm = true
	w.reconnect()
	// The longest pause between a node's attempts to record an outcome is two seconds.
	for range 3 {
		for w.step(); w.busy+len(w.stopped)+len(w.arrived) > 0; {
			w.step()
		}
		time.Sleep(2 * time.Second)
	}
	w.jump(time.Hour)
	w.console.Recover(context.Background(), operator, true)
	w.model.finish(w.console.store)
	for _, n := range append(w.nodes, w.console) {
		n.kill()
	}
	synctest.Wait()
	for _, s := range append(w.stopped, w.arrived...) {
		close(s.turn)
	}
	w.tasks.Wait()
}
