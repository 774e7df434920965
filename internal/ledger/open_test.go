package ledger

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"writ/internal/record"
)

func nodesStartTogether(s store) {
	var all sync.WaitGroup
	var ids [8]string
	for i := range ids {
		all.Go(func() {
			l, err := Open(s.location, "key")
			if err == nil {
				defer l.Close()
				ids[i], err = l.ID(), l.Commit(commitOf(opening(fmt.Sprint(i), session, record.EventRead)))
			}
			if err != nil {
				s.Error(err)
			}
		})
	}
	all.Wait()
	l := s.open()
	for _, id := range ids {
		s.same(id, l.ID())
	}
	s.same(len(stored(l)), len(ids))
}

func (s store) refusesToOpen(key, because string) {
	s.Helper()
	if _, err := Open(s.location, key); err == nil || !strings.Contains(err.Error(), because) {
		s.Fatalf("got %v, want an error that says %q", err, because)
	}
}

func newerFormat(s store) {
	ok(s.open().db.Exec("INSERT INTO " + formatTable + " (version_id, is_applied) VALUES (9999, true)"))
	s.refusesToOpen("key", "upgrade writ")
}

func anotherKey(s store) {
	id := s.open().ID()
	s.refusesToOpen("another", "another master key")
	s.same(s.open().ID(), id)
}

func nodeLiveness(s store) {
	watcher, watched := s.open(), s.open()
	node := ok(watched.Node())
	s.same([]Liveness{ok(watcher.Liveness(node)), ok(watched.Liveness(node))}, []Liveness{Alive, Alive})
	s.must(watched.Close())
	s.becomes(watcher, node, s.ended)
}

// becomes waits, as a server takes a moment to notice a connection's end.
func (s store) becomes(watcher *Ledger, node string, want Liveness) {
	s.Helper()
	for range 3000 {
		if got, err := watcher.Liveness(node); err == nil && got == want {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.Fatalf("the node's liveness never became %d", want)
}
