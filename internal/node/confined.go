package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"writ/internal/adapter"
	"writ/internal/adapter/journalled"
	"writ/internal/adapter/mcp"
	"writ/internal/config"
	"writ/internal/host/sandbox"
)

// connectConfined is ConnectFor for a server with a sandbox.
func (n *Node) connectConfined(options mcp.Options, server *config.Server) (*mcp.Upstream, adapter.Adapter, error) {
	policy, err := n.SandboxPolicy(server.Name, *server.Sandbox)
	if err != nil {
		return nil, nil, err
	}
	if policy.Limits.Output == 0 {
		policy.Limits.Output = -1 // its output is its answers, for as long as it runs
	}
	confined := &journalled.Server{Policy: policy, Folders: journalled.Folders{Journal: n.Journal(), Paths: sandbox.Writable(policy.Write)}}
	options.Start = func() (*mcp.Process, error) { return n.startConfined(server, confined) }
	options.Secrets = append(options.Secrets, sandboxSecrets(*server.Sandbox)...)
	upstream := mcp.New(options)
	confined.Adapter = upstream
	return upstream, confined, nil
}

func (n *Node) startConfined(server *config.Server, confined *journalled.Server) (*mcp.Process, error) {
	cmd, err := n.serverCommand(server)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(cmd.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, set := server.Env[name]
		return !set
	})
	input, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	stdout, output := io.Pipe()
	stderr, problems := io.Pipe()
	ctx, kill := context.WithCancel(context.Background())
	process, err := sandbox.Start(ctx, sandbox.Command{
		Args: cmd.Args, Dir: cmd.Dir, Env: n.ChildEnv(), Set: own, Stdin: input, Stdout: output, Stderr: problems, Policy: confined.Policy, Alone: true,
	})
	if err != nil {
		kill()
		return nil, errors.Join(fmt.Errorf("start it in its sandbox: %w", err), stdin.Close())
	}
	confined.Process.Store(process)
	wait := func() error {
		defer kill()
		result := process.Wait()
		_, _ = output.Close(), problems.Close()
		if result.Cut != "" {
			return errors.New(result.Cut)
		} else if result.Status != 0 {
			return fmt.Errorf("exit status %d", result.Status)
		}
		return nil
	}
	stop := func(force bool) {
		if !force {
			_ = process.Signal(syscall.SIGTERM) // it may have ended
			return
		}
		kill()
		_, _ = output.Close(), problems.Close() // Wait would wait for a reader that has stopped
	}
	return &mcp.Process{Stdin: stdin, Stdout: stdout, Stderr: stderr, Wait: wait, Stop: stop}, nil
}
