package cli

import (
	"github.com/spf13/cobra"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/record"
	"writ/internal/ring"
)

func init() { register(pendingCommand, approveCommand, denyCommand, resolveCommand) }

func pendingCommand(a *app) *cobra.Command {
	return a.onAPI(&cobra.Command{Use: "pending", Short: "List what awaits a person", Args: takes(0, 0)}, func(r run) error {
		shown := 0
		for action, err := range api.All(r.ctx, r.client, api.Pending, api.Position{}) {
			if err != nil {
				return err
			}
			if shown++; !r.data(action) {
				r.card(action)
				r.write("")
			}
		}
		if shown == 0 && !r.json {
			r.line("No action awaits a person.")
		}
		return r.noteObstacles()
	})
}

// noteObstacles tells of what keeps agents from working and is no action: withheld tools and halts.
func (r run) noteObstacles() error {
	tools, err := api.Tools.Do(r.ctx, r.client, api.ToolQuery{Withheld: true})
	if err != nil {
		return err
	}
	for _, tool := range tools.Items {
		r.note("%s is %s, and is withheld from the agent until %s", tool.Tool, tool.Status, ring.AcceptCommand(tool.Tool))
	}
	stops, err := api.Stops.Do(r.ctx, r.client, api.None{})
	for _, stop := range stops.Halts {
		r.note("%s is halted %s, since %s; `writ resume` lifts that", scopeName(stop.Scope), stop.Reason, clock(stop.Since))
	}
	for _, stop := range stops.Degraded {
		r.note("%s must ask before every effect (%s), since %s; `writ resume` lifts that", scopeName(stop.Scope), stop.Reason, clock(stop.Since))
	}
	return err
}

func approveCommand(a *app) *cobra.Command {
	var in api.Decision
	cmd := &cobra.Command{Use: "approve ID", Short: "Permit one run of a held action", PreRunE: refuseInAgentShell}
	cmd.Flags().StringVar(&in.Confirm, "confirm", "", "insist on a high-risk approval, by retyping the `tool`'s name")
	return a.decision(cmd, api.Approve, &in)
}

func denyCommand(a *app) *cobra.Command {
	return a.despiteBrokenConfig(a.decision(&cobra.Command{Use: "deny ID", Short: "Refuse a held action"}, api.Deny, new(api.Decision)))
}

// consequences say what a decision leads to, by the status that it leaves.
var consequences = map[record.Status]string{
	record.StatusApproved: "Approved. It runs once: now if the agent is still waiting, or else when it makes the call again.",
	record.StatusPending:  "Your approval is recorded. The action still waits for another person's.",
	record.StatusDenied:   "Denied. It will not run, and the agent is told why.",
}

func (a *app) decision(cmd *cobra.Command, verb api.Verb[api.Decision, api.Action], in *api.Decision) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, 1), a.completeID(record.StatusPending)
	cmd.Flags().StringVar(&in.Reason, "reason", "", "why, for the record")
	cmd.Flags().StringVar(&in.TicketHash, "ticket", "", "decide only if the ticket still has this `hash`")
	return a.onAPI(cmd, func(r run) error {
		if err := refuseBlank(cmd, "ticket"); err != nil {
			return err
		}
		in.ID = r.args[0]
		action, err := verb.Do(r.ctx, r.client, *in)
		if err == nil && !r.data(action) {
			r.card(action)
			r.write(consequences[action.Status])
		}
		return err
	})
}

func resolveCommand(a *app) *cobra.Command {
	var happened, didNot bool
	in := api.Finding{Happened: &happened}
	cmd := &cobra.Command{
		Use: "resolve ID --happened|--did-not-happen --reason TEXT", Short: "Close an unknown outcome or an incident",
		Args: takes(1, 1), PreRunE: refuseInAgentShell, ValidArgsFunction: a.completeID(record.StatusUnknown),
	}
	cmd.Flags().BoolVar(&happened, "happened", false, "the effect took place")
	cmd.Flags().BoolVar(&didNot, "did-not-happen", false, "the effect did not take place, and no longer can")
	cmd.Flags().StringVar(&in.Reason, "reason", "", "how you know")
	return a.onAPI(cmd, func(r run) error {
		if happened == didNot {
			return usageError("give either --happened or --did-not-happen")
		}
		in.ID = r.args[0]
		action, err := api.Resolve.Do(r.ctx, r.client, in)
		if err == nil && !r.data(action) {
			r.card(action)
		}
		return err
	})
}

// completeID offers the ids of the latest actions, of one status or of any.
func (a *app) completeID(status record.Status) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			_ = a.withClient(cmd, func(client *api.Client) error { // a shell has no place for an error
				page, err := api.Log.Do(cmd.Context(), client, api.Query{Status: status, Newest: true, Limit: recentActions})
				for _, line := range page.Items {
					ids = append(ids, cobra.CompletionWithDesc(visible(engine.ShortID(line.ID)), visible(line.Tool)))
				}
				return err
			})
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
