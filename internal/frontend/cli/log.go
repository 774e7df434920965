package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
)

// recentActions is how many actions a person is shown unless they ask for more.
const recentActions = 50

func init() { register(logCommand, showCommand) }

func logCommand(a *app) *cobra.Command {
	var q api.Query
	var last uint
	cmd := &cobra.Command{Use: "log", Short: "List actions, oldest first", Args: takes(0, 0)}
	flags := cmd.Flags()
	flags.StringVar((*string)(&q.Status), "status", "", "only pending, approved, denied, expired, running, done, failed, unknown or undone")
	flags.StringVar(&q.Tool, "tool", "", "only tools that match a `glob` over SERVER.TOOL")
	flags.StringVar(&q.Principal, "principal", "", "only one principal's actions")
	flags.StringVar(&q.Session, "session", "", "only one session's actions")
	flags.StringVar(&q.Since, "since", "", "only since a date, an RFC 3339 `time`, or a span ago such as 2h or 7d")
	flags.BoolVar(&q.Effects, "effects", false, "leave out reads")
	flags.UintVarP(&last, "last", "n", 0, "only the last `N`; 0 is all (default 50, and all with --json)")
	return a.onAPI(cmd, func(r run) error {
		if !r.json && !flags.Changed("last") {
			last = recentActions
		}
		q.Since, q.Preview, q.Limit = moment(q.Since), !r.json, api.MaxLines
		if last == 0 {
			return r.logAll(q)
		}
		return r.logLast(q, int(min(last, 1<<30)))
	})
}

// moment rewrites a local date, or a span ago, as a time. It leaves anything else for the API to judge.
func moment(text string) string {
	if ago := new(api.Duration); ago.Set(text) == nil {
		return time.Now().Add(-time.Duration(*ago)).Format(time.RFC3339Nano)
	}
	for _, layout := range []string{time.DateOnly, time.DateTime} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t.Format(time.RFC3339)
		}
	}
	return text
}

func (r run) logAll(q api.Query) error {
	var lines []api.Line
	for line, err := range api.All(r.ctx, r.client, api.Log, q) {
		if err != nil {
			return err
		}
		if len(lines) == api.MaxLines {
			r.log(lines)
			lines = lines[:0]
		}
		lines = append(lines, line)
	}
	r.log(lines)
	return nil
}

func (r run) logLast(q api.Query, last int) error {
	var lines []api.Line
	if q.Newest = true; q.Tool == "" && q.Since == "" {
		q.Limit = min(last+1, q.Limit)
	}
	for line, err := range api.All(r.ctx, r.client, api.Log, q) {
		if err != nil {
			return err
		}
		if len(lines) == last {
			if !r.json {
				r.note("these are the last %d; `-n 0` lists them all", last)
			}
			break
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	r.log(lines)
	return nil
}

func (p *printer) log(lines []api.Line) {
	switch {
	case p.json:
		for i := range lines {
			p.data(&lines[i])
		}
	case len(lines) == 0:
		p.line("No actions.")
	default:
		p.actions("", lines)
	}
}

func showCommand(a *app) *cobra.Command {
	return a.onAPI(&cobra.Command{Use: "show ID", Short: "Show one action", Args: takes(1, 1), ValidArgsFunction: a.completeID("")}, func(r run) error {
		action, err := api.Show.Do(r.ctx, r.client, api.Ref{ID: r.args[0]})
		if err == nil && !r.data(action) {
			r.card(action)
			r.field("id", "%s", action.ID)
			r.diff(action)
		}
		return err
	})
}
