package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/record"
)

func init() { register(grantCommand) }

func grantCommand(a *app) *cobra.Command {
	var in api.GrantRequest
	cmd := &cobra.Command{
		Use: "grant [TOOL]", Short: "Let calls to a tool run without asking, for a while; with no TOOL, list the grants", Args: takes(0, 1),
		Example: "  writ grant files.write_file --when 'args.path.startsWith(\"/srv/notes/\")' --expires 2h",
	}
	cmd.Flags().StringVar(&in.When, "when", "", "a `condition`, as in a rule")
	cmd.Flags().StringVar(&in.Principal, "principal", "", "only this principal's calls")
	cmd.Flags().StringVar(&in.Session, "session", "", "only this session's calls")
	cmd.Flags().Var(&in.Expires, "expires", "its lifetime, up to 90d (default 8h)")
	cmd.Flags().IntVar(&in.Count, "count", 0, "how many calls it covers (default: any number)")
	return a.onAPI(cmd, func(r run) error {
		if len(r.args) == 0 {
			return r.listGrants()
		}
		if cmd.Flags().Changed("count") && in.Count < 1 || cmd.Flags().Changed("expires") && in.Expires == 0 {
			return usageError("--count and --expires must be more than zero")
		}
		if err := cmp.Or(refuseInAgentShell(cmd, nil), refuseBlank(cmd, "when", "principal", "session")); err != nil {
			return err
		}
		in.Tool = r.args[0]
		return r.grant(in)
	})
}

func (r run) grant(in api.GrantRequest) error {
	grant, err := api.Grant.Do(r.ctx, r.client, in)
	if err == nil && !r.data(grant) {
		r.grants([]engine.ListedGrant{{Grant: grant}})
		r.line("`writ revoke %s` ends it.", grant.ID)
	}
	return err
}

func (r run) grants(grants []engine.ListedGrant) {
	rows := [][]string{{"ID", "TOOL", "FOR", "USED", "EXPIRES", "BY", "WHEN"}}
	for _, g := range grants {
		used, scope := "-", "everyone"
		if g.Count > 0 {
			used = strconv.Itoa(g.Used) + " of " + strconv.Itoa(g.Count)
		}
		if g.Scope != (record.Scope{}) {
			scope = scopeName(g.Scope)
		}
		rows = append(rows, []string{g.ID, g.Tool, scope, used, clock(g.Expires), g.By, cmp.Or(string(g.When), "-")})
	}
	r.table("", rows)
}

func (r run) listGrants() error {
	grants, err := api.Grants.Do(r.ctx, r.client, api.None{})
	for _, grant := range grants.Items {
		r.data(grant)
	}
	if err != nil || r.json {
		return err
	}
	if len(grants.Items) == 0 {
		r.line("No grant is in force.")
	} else {
		r.grants(grants.Items)
	}
	return r.advise()
}

// advise tells of the asks that people approve anyway.
func (r run) advise() error {
	advice, err := api.Advice.Do(r.ctx, r.client, api.None{})
	for _, a := range advice.Items {
		if a.Suggestion != "" {
			r.line("All %d asks about %s were approved. This rule would have allowed them:", a.Asks, a.Tool)
			r.line("  - %s", a.Suggestion)
		} else if a.FalseAlarm {
			r.line("For %s: %d of the %d asks by %s about %s were approved anyway.", a.Owner, a.Approved, a.Asks, a.Asker, a.Tool)
		}
	}
	return err
}
