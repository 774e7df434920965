package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	wire "writ/internal/mcp"
)

// exitGrace is how long a server gets at each step of being told to go.
const exitGrace = time.Second

// stdioLink talks to a child process.
type stdioLink struct {
	*conn
	process *Process
	// turn admits one writer at a time.
	turn   chan struct{}
	exited chan struct{}
	// lastWords is the end of its stderr, which usually says why it died.
	lastWords atomic.Value
}

func (c *conn) openStdio() error {
	process, err := c.options.Start()
	if err != nil {
		return err
	}
	l := &stdioLink{conn: c, process: process, turn: make(chan struct{}, 1), exited: make(chan struct{})}
	c.link = l
	read, logged := make(chan struct{}), make(chan struct{})
	go l.read(read)
	go l.log(logged)
	go func() {
		cause := "the server exited"
		if err := process.Wait(); err != nil {
			cause += " (" + err.Error() + ")"
		}
		close(l.exited)
		// What it wrote before it went still counts, but its children may hold the pipes open.
		within(read, exitGrace)
		within(logged, exitGrace/10)
		if words, ok := l.lastWords.Load().(string); ok {
			cause += fmt.Sprintf(" after saying %.300q", words)
		}
		c.end(errors.New(cause))
	}()
	return nil
}

func within(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (l *stdioLink) read(done chan struct{}) {
	for lines, warned := wire.NewLines(l.process.Stdout, 64<<10), false; ; {
		m, err := lines.Message()
		switch {
		case m == nil:
			close(done)
			if !within(l.exited, exitGrace) {
				l.end(errors.New("the server closed its output"))
			}
			return
		case err == nil:
			l.receive(m, nil)
		case !l.unreadable(m, err) && !warned:
			warned = true
			slog.Warn("a server writes lines that are not MCP messages to its stdout; they are ignored", "server", l.options.Name)
		}
	}
}

func (l *stdioLink) log(done chan struct{}) {
	defer close(done)
	for lines := wire.NewLines(l.process.Stderr, 4<<10); ; {
		line, err := lines.Next()
		if errors.Is(err, wire.ErrTooLarge) {
			continue
		} else if err != nil {
			return
		}
		text := string(l.options.Scrub(line))
		if fmt.Fprintln(os.Stderr, text); strings.TrimSpace(text) != "" {
			l.lastWords.Store(text)
		}
	}
}

func (l *stdioLink) send(ctx context.Context, m *wire.Message, _ *exchange) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
	case <-l.life.Done():
		return notSent{context.Cause(l.life)}
	}
	if ctx.Err() != nil {
		return notSent{context.Cause(ctx)}
	}
	n, err := l.process.Stdin.Write(m.Line())
	if err == nil {
		return nil
	}
	if within(l.life.Done(), exitGrace/2) { // its exit says more than a broken pipe
		err = context.Cause(l.life)
	}
	if l.end(err); n == 0 {
		return notSent{err}
	}
	return err
}

func (l *stdioLink) listen() {}

func (l *stdioLink) close() {
	_ = l.process.Stdin.Close()
	if !within(l.exited, exitGrace) {
		l.process.Stop(false)
		within(l.exited, exitGrace)
	}
	l.process.Stop(true)
	<-l.exited
	for _, pipe := range []io.Closer{l.process.Stdout, l.process.Stderr} {
		_ = pipe.Close()
	}
}
