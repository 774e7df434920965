package console

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"writ/internal/index"
	"writ/internal/node"
)

const (
	indexEvery = 5 * time.Second
	// indexPatience is how long a request waits for the index, before it answers from what there is.
	indexPatience = 50 * time.Millisecond
)

// indexer keeps the search index caught up, from the first time that it is needed.
type indexer struct {
	node  *node.Node
	start func()
	// wake takes a channel on which to say how the next round ended.
	wake chan chan error
	// rounds counts those that had work to do, so that open pages are drawn again.
	rounds atomic.Int64
}

func newIndexer(ctx context.Context, n *node.Node) *indexer {
	i := &indexer{node: n, wake: make(chan chan error)}
	i.start = sync.OnceFunc(func() { go i.run(ctx) })
	return i
}

func (i *indexer) run(ctx context.Context) {
	for {
		done := make(chan error, 1)
		select {
		case <-ctx.Done():
			return
		case done = <-i.wake:
		case <-time.After(indexEvery):
		}
		err := i.round(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Warn("search and charts are falling behind", "error", err)
		}
		done <- err
	}
}

func (i *indexer) round(ctx context.Context) error {
	x, err := i.node.Index()
	if err != nil {
		return err
	}
	if behind, _ := x.Behind(); behind > 0 { // CatchUp meets the same error
		defer i.rounds.Add(1)
	}
	return x.CatchUp(ctx)
}

// fresh returns the index, and how many entries it still lacks.
func (i *indexer) fresh() (x *index.Index, behind int64, err error) {
	i.start()
	if x, err = i.node.Index(); err != nil {
		return nil, 0, err
	}
	done, late := make(chan error, 1), time.After(indexPatience)
	select {
	case i.wake <- done:
		select {
		case err := <-done:
			return x, 0, err
		case <-late:
		}
	case <-late:
	}
	behind, err = x.Behind()
	return x, behind, err
}
