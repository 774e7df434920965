package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"writ/internal/config"
	"writ/internal/host/egress"
	"writ/internal/host/sandbox"
)

// SandboxState is the folder of the sandboxes' scratch areas, caches and keepers.
func (n *Node) SandboxState() string { return filepath.Join(n.Home, "sandbox") }

// SandboxPolicy turns a sandbox's config into a policy that also hides this node's own files.
func (n *Node) SandboxPolicy(name string, c config.Sandbox) (sandbox.Policy, error) {
	policy := sandbox.Policy{
		Name: name, State: n.SandboxState(), Write: fromHome(c.Write), Read: fromHome(c.Read),
		Hide: append(fromHome(c.Hide), n.Home, n.KeyFile, n.Config.Path()), Network: c.Network, Env: c.Env,
		Limits: sandbox.Limits{Time: c.Timeout, Memory: int64(c.Memory), Output: int64(c.Output), Processes: c.Processes},
	}
	for _, secret := range c.Secrets {
		value, err := n.Expand(secret.Value)
		if err != nil {
			return policy, fmt.Errorf("the secret for %s: %w", secret.Host, err)
		}
		policy.Secrets = append(policy.Secrets, egress.Secret{Host: secret.Host, Header: secret.Header, Value: value})
	}
	return policy, nil
}

func fromHome(paths []string) []string {
	home, err := os.UserHomeDir()
	expanded := make([]string, len(paths))
	for i, path := range paths {
		if rest, found := strings.CutPrefix(path, "~/"); found && err == nil {
			path = filepath.Join(home, rest)
		}
		expanded[i] = path
	}
	return expanded
}
