package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestKilledAtRandomMoments(t *testing.T) { killAtRandom(t, "", 1, 6) }

// tillLoad is clients that each want one thing after another, and ask until they get an answer.
type tillLoad [4]atomic.Int64

func (l *tillLoad) ask(c *tillClient, client int, n int64) (ref string, answer tillAnswer) {
	ref = fmt.Sprint(client, "-", n)
	return ref, c.call([]string{"pay", "ship"}[client%2], ref, client >= 2)
}

// press keeps a gateway busy until it dies, and closes begun at its first answer.
func (l *tillLoad) press(c *tillClient, begun chan struct{}) {
	var clients sync.WaitGroup
	answered := sync.OnceFunc(func() { close(begun) })
	for client := range l {
		clients.Go(func() {
			for {
				n := l[client].Load()
				_, answer := l.ask(c, client, n)
				if answered(); answer.text == "" {
					return
				}
				if answer.Status != "running" && answer.Status != "" {
					l[client].CompareAndSwap(n, n+1)
				}
			}
		})
	}
	clients.Wait()
}

// killAtRandom kills gateways in pairs that serve the same clients, so that one meets what the other left.
// It returns how many effects there were, and how many of the kills' victims were left unknown.
func killAtRandom(t *testing.T, store string, seed uint64, kills int) (effects, unknown int) {
	b, dice := newTill(t, store), rand.New(rand.NewPCG(seed, 0))
	var load tillLoad
	for range kills / 2 {
		var pair sync.WaitGroup
		for _, c := range []*tillClient{b.launch(b.command("mcp")), b.launch(b.command("mcp"))} {
			begun, life := make(chan struct{}), time.Duration(dice.Int64N(int64(15*time.Millisecond)))
			pair.Go(func() { load.press(c.greet(), begun) })
			pair.Go(func() {
				<-begun
				time.Sleep(life)
				if c.kill(); c.cmd.ProcessState.Exited() {
					t.Errorf("a gateway ended by itself:\n%s", &c.stderr)
				}
				if stdout, stderr, status := b.try("verify"); status != 0 {
					t.Errorf("writ verify:\n%s%s", stdout, stderr)
				}
			})
		}
		pair.Wait()
		b.auditLog()
	}
	last := b.connect()
	for client := range load {
		for n := range load[client].Load() + 1 {
			// An observer settles what a dead process left. PostgreSQL cannot prove a death, so there it may not.
			ref, answer := load.ask(last, client, n)
			if answer.Status == "" || store == "" && client == 1 && b.count(ref) != 1 {
				t.Errorf("%s took effect %d times, and its last retry got %s", ref, b.count(ref), answer.text)
			}
		}
	}
	last.quit()
	b.audit()
	return len(b.effects), strings.Count(b.run("pending", "--json"), "\n")
}
