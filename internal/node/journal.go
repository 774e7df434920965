package node

import (
	"writ/internal/adapter/command"
	"writ/internal/adapter/journalled"
	"writ/internal/config"
	"writ/internal/host/journal"
	"writ/internal/host/sandbox"
)

// Journal is the record of the files that actions on this machine changed.
func (n *Node) Journal() *journal.Journal { return journal.New(n.Home) }

func (n *Node) rollback() journalled.Rollback { return journalled.Rollback{Journal: n.Journal()} }

// Runner returns the adapter for one command, to which the caller adds its streams.
func (n *Node) Runner() *command.Runner {
	return &command.Runner{Journal: n.Journal(), Env: n.ChildEnv(), Policy: func() (sandbox.Policy, []string, error) {
		settings := n.Config.Current().Exec.Sandbox
		policy, err := n.SandboxPolicy(config.ExecTool, settings)
		return policy, sandboxSecrets(settings), err
	}}
}

// sandboxSecrets names the secrets that the egress proxy adds to a sandbox's requests.
func sandboxSecrets(settings config.Sandbox) []string {
	var values []config.Template
	for _, secret := range settings.Secrets {
		values = append(values, secret.Value)
	}
	return secretsOf(&config.Server{Command: values})
}
