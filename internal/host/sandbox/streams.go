package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-isatty"
)

// stdio is what a command is given.
type stdio struct{ in, out, err *os.File }

// streams carries a command's input and output. A terminal is handed over as it is. A file is not: its descriptor
// would let a command change it in more ways than by writing, and would escape the bound on output.
type streams struct {
	child stdio
	// lent are the command's ends of the pipes, and feed the other end of its input.
	lent     []*os.File
	feed     *os.File
	source   io.Reader
	readEnds []*os.File
	copying  sync.WaitGroup
	limit    int64
	printed  atomic.Int64
	cut      func(error)
}

func openStreams(c Command, cut func(error)) (*streams, error) {
	s := &streams{limit: c.Policy.Limits.Output, cut: cut, source: c.Stdin}
	var errs [3]error
	s.child.in, errs[0] = s.input(c.Unconfined)
	s.child.out, errs[1] = s.output(c.Stdout)
	if s.child.err = s.child.out; !sameWriter(c.Stdout, c.Stderr) {
		s.child.err, errs[2] = s.output(c.Stderr)
	}
	if err := errors.Join(errs[:]...); err != nil {
		closeAll(s.finish())
		return nil, err
	}
	return s, nil
}

func (s *streams) input(unconfined bool) (*os.File, error) {
	if file, ok := s.source.(*os.File); ok {
		info, err := file.Stat()
		if err == nil && (unconfined || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 || isTerminal(file)) {
			return file, nil
		}
	}
	r, w, err := os.Pipe()
	s.lent, s.feed = append(s.lent, r), w
	return r, err
}

func (s *streams) output(to io.Writer) (*os.File, error) {
	if file, ok := to.(*os.File); ok && isTerminal(file) {
		return file, nil
	}
	if to == nil {
		to = io.Discard
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.lent, s.readEnds = append(s.lent, w), append(s.readEnds, r)
	s.copying.Go(func() {
		if _, err := io.Copy(bounded{s, to}, struct{ io.Reader }{r}); !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = r.Close() // if the writer failed, this gives the command its broken pipe
			return
		}
		_ = r.SetReadDeadline(time.Time{})
		_, _ = io.CopyN(bounded{s, to}, r, unread(r))
	})
	return w, nil
}

func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0 && isatty.IsTerminal(file.Fd())
}

// sameWriter reports whether two outputs are one, and so must share a pipe to stay in order.
func sameWriter(a, b io.Writer) bool {
	fileA, _ := a.(*os.File)
	fileB, _ := b.(*os.File)
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	return reflect.ValueOf(a).Comparable() && a == b
}

type bounded struct {
	*streams
	to io.Writer
}

func (b bounded) Write(p []byte) (int, error) {
	over := b.printed.Add(int64(len(p))) - b.limit
	if b.limit < 0 || over <= 0 {
		return b.to.Write(p)
	}
	b.cut(fmt.Errorf("it printed more than its limit of %d bytes", b.limit))
	_, err := b.to.Write(p[:max(0, int64(len(p))-over)])
	return len(p), err
}

func (s *streams) overflowed() bool { return s.limit >= 0 && s.printed.Load() > s.limit }

func (s *streams) started() {
	closeAll(s.lent)
	if s.feed != nil {
		go func() {
			defer s.feed.Close()
			if s.source != nil {
				_, _ = io.Copy(s.feed, s.source) // a command need not read its input
			}
		}()
	}
}

// finish passes on what has been printed, and returns the pipes that background processes may still be writing to.
func (s *streams) finish() []*os.File {
	closeAll(s.lent)
	_ = s.feed.Close()
	for _, r := range s.readEnds {
		_ = r.SetReadDeadline(time.Now())
	}
	s.copying.Wait()
	return s.readEnds
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
