// Package sandbox runs commands confined.
//
// Commands with the same folders share a keeper: a copy of this program that owns their namespaces, starts them,
// and performs their changes to the writable folders. It starts on demand and leaves when idle.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"writ/internal/host/egress"
)

// ErrUnavailable says that this machine cannot confine a command.
var ErrUnavailable = errors.New("this machine cannot confine commands")

// Command is a program to run.
type Command struct {
	Args []string
	Dir  string
	// Env is filtered for a confined command, and Set is then added as it is.
	Env, Set       []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Policy         Policy
	// Unconfined runs the command with none of the policy but its bounds on time and output.
	Unconfined bool
	// Alone ends what the command left running when it exits.
	Alone bool
}

// Result is how a command ended, and what it was seen to do.
type Result struct {
	// Status is 128+n after signal n.
	Status int
	// Cut says why the command was cut short, if it was.
	Cut                        string
	Connections                []egress.Connection
	RefusedHosts, RefusedPaths []string
	// Written is, if Attributed, every path in the writable folders that the command's processes opened for
	// writing, made, removed, renamed or gave a mode. A folder that was renamed stands for all below it.
	Written    []string
	Attributed bool
	Envelope   Envelope
}

// Process is a command that has started.
type Process struct {
	running running
	result  Result
	done    chan struct{}
}

// running is a command as its keeper or the operating system has it.
type running interface {
	signal(os.Signal) error
	// kill ends the whole tree.
	kill()
	written() ([]string, bool)
	connections() []egress.Connection
	describe() Envelope
	wait() Result
	// release is called once the output has been passed on, with the pipes that it came through.
	release(pipes []*os.File)
}

// Start runs a command. An error means that it did not run. When ctx ends, so do all of the command's processes.
func Start(ctx context.Context, c Command) (*Process, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("no command was given")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.Policy.Limits = c.Policy.Limits.orDefaults()
	limits := c.Policy.Limits
	ctx, cut := context.WithCancelCause(ctx)
	files, err := openStreams(c, cut)
	if err != nil {
		cut(nil)
		return nil, err
	}
	start := startConfined
	if c.Unconfined {
		start = startUnconfined
	}
	p := &Process{done: make(chan struct{})}
	if p.running, err = start(c, files.child); err != nil {
		closeAll(files.finish())
		cut(nil)
		return nil, err
	}
	files.started()
	go func() {
		defer close(p.done)
		defer cut(nil)
		if limits.Time > 0 {
			defer time.AfterFunc(limits.Time, func() { cut(fmt.Errorf("it ran past its limit of %s", limits.Time)) }).Stop()
		}
		spare := context.AfterFunc(ctx, p.running.kill)
		p.result = p.running.wait()
		killed := !spare()
		p.running.release(files.finish())
		if killed || files.overflowed() {
			p.result.Cut = cmp.Or(p.result.Cut, context.Cause(ctx).Error())
		}
	}()
	return p, nil
}

// Signal sends a signal to the command's process group.
func (p *Process) Signal(signal os.Signal) error { return p.running.signal(signal) }

// Written returns Result.Written as it is so far, and forgets it.
func (p *Process) Written() (paths []string, complete bool) { return p.running.written() }

// Connections returns Result.Connections as it is so far, and forgets it. One that is used again is given again.
func (p *Process) Connections() []egress.Connection { return p.running.connections() }

// Envelope describes the confinement while the command runs.
func (p *Process) Envelope() Envelope { return p.running.describe() }

// Wait returns once the command has ended and its output has been passed on.
func (p *Process) Wait() Result {
	<-p.done
	return p.result
}
