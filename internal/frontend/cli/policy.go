package cli

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
	"writ/internal/record"
)

func init() { register(checkCommand, whyCommand) }

func checkCommand(a *app) *cobra.Command {
	return a.onAPI(&cobra.Command{Use: "check", Short: "Validate the config", Args: takes(0, 0)}, func(r run) error {
		audit, err := api.Check.Do(r.ctx, r.client, api.None{})
		if err != nil {
			return err
		}
		switch {
		case r.data(audit) || len(audit.Problems) > 0:
		case audit.File == "":
			r.line("There is no config file, so the defaults apply.")
		default:
			r.line("%s is valid: %s, %s.", audit.File, count(audit.Servers, "server", "servers"), count(audit.Rules, "rule", "rules"))
		}
		if len(audit.Unseen) > 0 {
			r.note("the rules for %s are checked against the tools once writ has seen them", strings.Join(audit.Unseen, ", "))
		}
		for _, problem := range audit.Problems {
			r.note("%s", problem)
		}
		if len(audit.Problems) > 0 {
			return exitError{status: exitUsage}
		}
		return nil
	})
}

var (
	decisionWords = map[string]string{"allow": "would run", "ask": "would wait for a person", "deny": "would be refused"}
	verdictWords  = map[record.RingState]string{record.Pass: "passes", record.Tighten: "holds", record.Fail: "refuses"}
)

func whyCommand(a *app) *cobra.Command {
	var in api.Question
	cmd := &cobra.Command{
		Use: "why SERVER.TOOL [JSON]", Short: "Explain what would become of a call, without acting", Args: takes(1, 2),
		Example: `  writ why bank.pay '{"amount": 250}'`,
	}
	cmd.Flags().StringVar(&in.Principal, "as", "", "the principal that calls (default agent)")
	cmd.Flags().StringVar(&in.Session, "session", "", "the session in which it calls")
	return a.onAPI(cmd, func(r run) error {
		if in.Tool = r.args[0]; len(r.args) > 1 {
			if err := json.Unmarshal([]byte(r.args[1]), &in.Arguments); err != nil {
				return usageError("the arguments are not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
			}
		}
		e, err := api.Why.Do(r.ctx, r.client, in)
		if err != nil || r.data(e) {
			return err
		}
		r.line("%s: %s %s", e.Decision, e.Tool, decisionWords[e.Decision])
		for _, check := range e.Checks {
			r.field(check.Ring, "%s", strings.TrimSuffix(cmp.Or(verdictWords[check.State], string(check.State))+": "+check.Reason, ": "))
		}
		if !e.Pinned {
			r.note("%s has not been seen yet, so its schema and annotations played no part", e.Tool)
		}
		return nil
	})
}
