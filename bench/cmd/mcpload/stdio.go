package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// stdioConn multiplexes calls over a child's standard input and output.
type stdioConn struct {
	cmd     *exec.Cmd
	in      io.WriteCloser // an os.File, which keeps concurrent writes whole
	pending sync.Map       // id -> chan []byte
	done    chan struct{}
}

func dialStdio(argv []string) (*stdioConn, error) {
	c := &stdioConn{cmd: exec.Command(argv[0], argv[1:]...), done: make(chan struct{})}
	c.cmd.Stderr = os.Stderr
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if c.in, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(c.done)
		lines := bufio.NewScanner(out)
		lines.Buffer(make([]byte, 1<<20), maxMessage)
		for lines.Scan() {
			if ch, ok := c.pending.LoadAndDelete(replyID(lines.Bytes())); ok {
				ch.(chan []byte) <- bytes.Clone(lines.Bytes())
			}
		}
	}()
	return c, nil
}

func (c *stdioConn) send(id string, msg []byte, check func([]byte) error) error {
	// A child that stops answering is killed, which ends every wait below.
	defer time.AfterFunc(*timeout, func() { _ = c.cmd.Process.Kill(); c.in.Close() }).Stop()
	reply := make(chan []byte, 1)
	if id != "" {
		c.pending.Store(id, reply)
		defer c.pending.Delete(id)
	}
	if _, err := c.in.Write(msg); err != nil || id == "" {
		return err
	}
	select {
	case r := <-reply:
		return check(r)
	case <-c.done:
		return errors.New("server exited")
	case <-time.After(*timeout):
		return errors.New("timed out")
	}
}

func (c *stdioConn) close() {
	c.in.Close()
	defer time.AfterFunc(2*time.Second, func() { _ = c.cmd.Process.Kill() }).Stop()
	_ = c.cmd.Wait()
}
