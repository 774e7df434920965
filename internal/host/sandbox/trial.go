package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// Trial is a claim that was put to a real command.
type Trial struct {
	Claim string `json:"claim"`
	Held  bool   `json:"held"`
}

// Try makes a sandbox in a temporary folder, hiding what the policy hides, and sees what commands can do in it.
// secret is a file that must not be readable.
func Try(ctx context.Context, policy Policy, secret string) (e Enforcement, trials []Trial, err error) {
	dir, err := os.MkdirTemp("", "writ-trial-")
	if err != nil {
		return e, nil, err
	}
	work := filepath.Join(dir, "work")
	policy = Policy{State: filepath.Join(dir, "state"), Write: []string{work}, Read: []string{dir, filepath.Dir(secret)}, Hide: policy.Hide}
	defer func() { err = errors.Join(err, StopAll(policy.State), os.RemoveAll(dir)) }()
	if err := os.MkdirAll(filepath.Join(work, ".git", "hooks"), 0o700); err != nil {
		return e, nil, err
	}
	if e, err = Probe(policy); err != nil || !e.Confined {
		return e, nil, err
	}
	for _, trial := range []struct{ claim, script string }{
		{"a command can write in its workspace", "echo x > file"},
		{"it cannot write outside it", "! (echo x > ../file)"},
		{"it cannot read writ's key", `! grep -q '' "$0"`},
		{"it cannot plant a git hook", "! (echo x > .git/hooks/pre-commit)"},
		{"it cannot plant an agent's settings", "! (echo x > .mcp.json)"},
	} {
		p, err := Start(ctx, Command{Args: []string{"/bin/sh", "-c", trial.script, secret}, Dir: work, Env: os.Environ(), Policy: policy})
		if err != nil {
			return e, trials, err
		}
		trials = append(trials, Trial{trial.claim, p.Wait().Status == 0})
	}
	return e, trials, nil
}
