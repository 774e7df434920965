package node

import (
	"sync"

	"writ/internal/index"
)

// lazyIndex is opened on first use, as most nodes never search.
type lazyIndex struct {
	mu     sync.Mutex
	opened *index.Index
}

// Index returns the search index. It may be behind the ledger.
func (n *Node) Index() (_ *index.Index, err error) {
	n.index.mu.Lock()
	defer n.index.mu.Unlock()
	if n.index.opened == nil {
		n.index.opened, err = index.Open(n.Home, n.Ledger)
	}
	return n.index.opened, err
}

func (l *lazyIndex) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened == nil {
		return nil
	}
	return l.opened.Close()
}
