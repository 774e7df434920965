package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"writ/internal/config"
	"writ/internal/frontend/api"
	"writ/internal/record"
)

func init() { register(haltCommand, resumeCommand, revokeCommand) }

func scopeFlags(cmd *cobra.Command, scope *record.Scope) {
	cmd.Flags().StringVar(&scope.Principal, "principal", "", "only this principal, and those that act for it")
	cmd.Flags().StringVar(&scope.Session, "session", "", "only this session")
}

func scopeName(s record.Scope) string {
	switch {
	case s == record.Scope{}:
		return "everything"
	case s.Session == "":
		return "principal " + s.Principal
	case s.Principal == "":
		return "session " + s.Session
	}
	return "session " + s.Session + " of " + s.Principal
}

func haltCommand(a *app) *cobra.Command {
	var in api.HaltRequest
	cmd := &cobra.Command{Use: "halt", Short: "Refuse every call, and cancel those in flight", Args: takes(0, 0)}
	scopeFlags(cmd, &in.Scope)
	cmd.Flags().StringVar(&in.Reason, "reason", "", "why; agents are told")
	return a.despiteBrokenConfig(a.onAPI(cmd, func(r run) error {
		veto, err := api.Halt.Do(r.ctx, r.client, in)
		if err == nil && !r.data(veto) {
			r.line("Halted %s, until `writ resume`.", scopeName(*veto.Halted))
			r.veto(veto)
		}
		return err
	}))
}

// despiteBrokenConfig falls back on the ledger in writ's home, so that a typo cannot disable a veto while
// running nodes go on with their last good config.
func (a *app) despiteBrokenConfig(cmd *cobra.Command) *cobra.Command {
	usual := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		broken := usual(cmd, args)
		home, err := config.Home()
		if err != nil || !errors.As(broken, new(*config.Error)) {
			return broken
		}
		ledger := filepath.Join(home, "ledger.db")
		if _, err := os.Stat(ledger); err != nil {
			return broken
		}
		note(cmd, "%v", broken)
		note(cmd, "the config is broken, so this goes to %s; if the config names another store, it does NOT reach that", ledger)
		a.configFile = os.DevNull
		return usual(cmd, args)
	}
	return cmd
}

func (p *printer) veto(v api.Veto) {
	if len(v.InFlight) == 0 {
		p.line("Nothing was in flight.")
	} else {
		p.line("These were in flight, and now stand so:")
		p.actions("  ", v.InFlight)
	}
	if len(v.Landed) > 0 {
		p.line("These are the latest that had already landed:")
		p.actions("  ", v.Landed)
	}
}

func resumeCommand(a *app) *cobra.Command {
	var scope record.Scope
	cmd := &cobra.Command{Use: "resume", Short: "Lift a halt or degraded mode", Args: takes(0, 0), PreRunE: refuseInAgentShell}
	scopeFlags(cmd, &scope)
	return a.onAPI(cmd, func(r run) error {
		if err := refuseBlank(cmd, "principal", "session"); err != nil {
			return err
		}
		resumed, err := api.Resume.Do(r.ctx, r.client, scope)
		if err != nil {
			return err
		}
		if !r.data(resumed) {
			for _, stop := range resumed.Lifted {
				r.line("Resumed %s, which was stopped at %s (%s).", scopeName(stop.Scope), clock(stop.Since), stop.Reason)
			}
			if len(resumed.Lifted)+len(resumed.Left) == 0 {
				r.line("Nothing was halted.")
			}
		}
		if len(resumed.Left) > 0 {
			return fmt.Errorf("%s is still stopped, because %s is; resume that", scopeName(scope), scopeName(resumed.Left[0].Scope))
		}
		return nil
	})
}

func revokeCommand(a *app) *cobra.Command {
	var in api.Revocation
	cmd := &cobra.Command{
		Use: "revoke ID", Short: "Withdraw a grant, an action's approval, or a token by id or name", Args: takes(1, 1),
		ValidArgsFunction: a.completeID(record.StatusApproved),
	}
	cmd.Flags().StringVar(&in.Reason, "reason", "", "why an approval is withdrawn; the agent is told")
	return a.despiteBrokenConfig(a.onAPI(cmd, func(r run) error {
		in.ID = r.args[0]
		veto, err := api.Revoke.Do(r.ctx, r.client, in)
		if err == nil && !r.data(veto) {
			r.line("Revoked %s.", veto.Withdrawn)
			r.veto(veto)
		}
		return err
	}))
}
