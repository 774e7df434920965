package mcp

import (
	"errors"
	"io"
	"os"
	"os/exec"
)

// Process is a running server.
type Process struct {
	Stdin          io.WriteCloser
	Stdout, Stderr io.ReadCloser
	// Wait returns when it has exited. It is called once.
	Wait func() error
	// Stop asks it and its children to end or, with force, ends them. They may have ended already.
	Stop func(force bool)
}

// Start runs a command as a server.
func Start(cmd *exec.Cmd) (*Process, error) {
	// The pipes are made here because Wait closes those of exec.Cmd, with the last answer perhaps unread.
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr
	stop := group(cmd)
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, err
	}
	return &Process{Stdin: stdin, Stdout: stdout, Stderr: stderr, Wait: cmd.Wait, Stop: stop}, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
