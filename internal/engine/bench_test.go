package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"writ/internal/adapter"
	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/ledger"
)

// echo answers at once, so that all the time measured is writ's.
type echo struct{ *bank }

func (echo) Dispatch(_ context.Context, call *adapter.Call) adapter.Reply {
	return adapter.Reply{Outcome: adapter.Succeeded, Result: call.Arguments}
}

func BenchmarkCall(b *testing.B) {
	for _, c := range []struct {
		name, tool    string
		callers, size int
	}{
		{"write/1", "pay", 1, 200}, {"write/64", "pay", 64, 200}, {"read/1", "find", 1, 200}, {"read/64", "find", 64, 200}, {"read100KB/64", "find", 64, 100_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			path, via := filepath.Join(b.TempDir(), "ledger.db"), echo{new(bank)}
			via.offer(bankTools...)
			settings, _ := config.Parse("writ.yaml", []byte(allowAll))
			store, err := ledger.Open(path, "key")
			if err != nil {
				b.Fatal(err)
			}
			e := engine.New(engine.Options{Ledger: store, Config: func() *config.Config { return settings }})
			var serial atomic.Int64
			text := strings.Repeat("word ", c.size/5)
			call := func() {
				request := engine.Request{Principal: agent, Session: "s", Server: "bank", Via: via, Tool: c.tool, Arguments: fmt.Appendf(nil, `{"ref":"%d %s"}`, serial.Add(1), text)}
				if result, err := e.Call(b.Context(), request); err != nil || result.Status != engine.Done {
					b.Error(result.Notice, err)
				}
			}
			b.ReportAllocs()
			b.ResetTimer()
			if b.SetParallelism(max(1, c.callers/runtime.GOMAXPROCS(0))); c.callers > 1 {
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						call()
					}
				})
			} else {
				for range b.N {
					call()
				}
			}
			b.StopTimer()
			_, _ = e.Close(context.Background()), store.Close()
			if file, err := os.Stat(path); err == nil {
				b.ReportMetric(float64(file.Size())/float64(b.N), "disk-B/op")
			}
		})
	}
}
