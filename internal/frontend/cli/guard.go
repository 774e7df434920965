package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
	"writ/internal/record"
)

// agentMarks are the variables that known agents set in their shells.
var agentMarks = []string{"CLAUDECODE", "AI_AGENT", "CODEX_THREAD_ID", "GEMINI_CLI_IN_SHELL"}

// refuseInAgentShell keeps an eager agent from widening its own authority. It is no boundary: the sandbox is.
// It fits a command's PreRunE.
func refuseInAgentShell(cmd *cobra.Command, _ []string) error {
	for _, mark := range agentMarks {
		if os.Getenv(mark) != "" {
			return fmt.Errorf("`%s` is for a person, and this is an AI agent's shell; ask the user to run it in a terminal of their own", cmd.CommandPath())
		}
	}
	return nil
}

// refuseBorrowedAuthority is refuseInAgentShell for what an agent may do under its own token.
func (r run) refuseBorrowedAuthority() error {
	refusal := refuseInAgentShell(r.cmd, nil)
	if refusal == nil {
		return nil
	}
	if me, err := api.Me.Do(r.ctx, r.client, api.None{}); err != nil || me.Role == record.Agent {
		return err
	}
	return refusal
}
