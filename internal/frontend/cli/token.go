package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
	"writ/internal/record"
)

func init() { register(tokenCommand) }

func tokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "token create|list", Short: "Make and list tokens for `writ serve`", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(tokenCreateCommand(a), tokenListCommand(a))
	return cmd
}

func tokenCreateCommand(a *app) *cobra.Command {
	var in api.TokenRequest
	var lifetime api.Duration
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Make a token, and print it once", Args: takes(1, 1),
		Long: "Make a token, and print it once. With a $WRIT_TOKEN that is not an admin's, the new token is delegated:\nit has at most that token's authority, and dies with it.",
	}
	cmd.Flags().StringVar((*string)(&in.Role), "role", string(record.Agent), "agent, reviewer, auditor or admin")
	cmd.Flags().Var(&lifetime, "expires", "its lifetime, such as 12h or 30d (default: until it is revoked)")
	cmd.Flags().StringArrayVar(&in.Tools, "tools", nil, "cover only the tools that match a `glob` over SERVER.TOOL; give it once for each")
	return a.onAPI(cmd, func(r run) error {
		if err := r.refuseBorrowedAuthority(); err != nil {
			return err
		}
		if in.Name = r.args[0]; cmd.Flags().Changed("expires") {
			in.Expires = &lifetime
		}
		token, err := api.CreateToken.Do(r.ctx, r.client, in)
		if err == nil && !r.data(token) {
			r.write(token.Text)
		}
		return err
	})
}

func tokenListCommand(a *app) *cobra.Command {
	return a.onAPI(&cobra.Command{Use: "list", Short: "List the live tokens", Args: takes(0, 0)}, func(r run) error {
		tokens, err := api.Tokens.Do(r.ctx, r.client, api.None{})
		rows := [][]string{{"ID", "NAME", "ROLE", "PARENT", "EXPIRES", "TOOLS"}}
		for _, t := range tokens.Items {
			expires := "-"
			if r.data(t); t.Expires != nil {
				expires = clock(*t.Expires)
			}
			rows = append(rows, []string{t.ID, t.Name, string(t.Role), cmp.Or(string(t.Parent), "-"), expires, cmp.Or(strings.Join(t.Tools, ","), "-")})
		}
		if err == nil && !r.json {
			r.table("", rows)
		}
		return err
	})
}
