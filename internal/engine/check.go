package engine

import (
	"fmt"
	"slices"
	"strings"

	"writ/internal/record"
	"writ/internal/ring"
	"writ/internal/ring/schema"
	"writ/internal/spelling"
)

// Audit is what `writ check` finds in a config that loads.
type Audit struct {
	File    string `json:"file"`
	Servers int    `json:"servers"`
	Rules   int    `json:"rules"`
	// Problems make calls fail, or leave part of the config with no effect.
	Problems []string `json:"problems"`
	// Unseen are the servers that rules name and that writ has not met, so their rules are unchecked.
	Unseen []string `json:"unseen"`
}

// Check holds the config against the pinned tools.
func (e *Engine) Check() (Audit, error) {
	v, err := e.current()
	if err != nil {
		return Audit{}, err
	}
	found := Audit{File: v.config.Path, Servers: len(v.config.Servers), Rules: len(v.config.Rules)}
	var names []string
	e.pinnedSchemas(v, "*", func(name string, s *schema.Schema) {
		policy := v.config.Policy(name)
		names, policy.Schema = append(names, name), s
		for _, misfit := range e.misfits(v, policy) {
			found.Problems = append(found.Problems, misfit.Error())
		}
	})
	names = record.Set(names...)
	mentions := func(where, glob string) {
		matched := func(glob string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return ring.Matches(glob, name) })
		}
		switch server, tool, _ := strings.Cut(glob, "."); {
		case matched(glob) || tool == "" || strings.ContainsAny(server, wildcards):
		case strings.ContainsAny(tool, wildcards):
			meant := slices.IndexFunc(names, func(name string) bool { return spelling.Slip(server, strings.Split(name, ".")[0]) })
			if meant >= 0 && v.config.Servers[server] == nil && !matched(server+".*") {
				found.Problems = append(found.Problems, fmt.Sprintf("%s: there is no server %s; did you mean that of %s?", where, server, names[meant]))
			}
		case matched(server+".*") && !strings.Contains(tool, "/") || spelling.Nearest(glob, names) != "" && v.config.Servers[server] == nil:
			found.Problems = append(found.Problems, fmt.Sprintf("%s: there is no tool %s%s", where, glob, spelling.Hint(glob, names)))
		default:
			found.Unseen = append(found.Unseen, server)
		}
	}
	for _, rule := range v.config.Rules {
		mentions(rule.At.Short(), rule.Tool)
	}
	for _, budget := range v.config.Budgets {
		mentions(budget.At.Short(), budget.Tool)
	}
	for _, server := range v.config.Servers {
		for glob, tool := range server.Tools {
			for _, name := range append(tool.StepTools(), glob) {
				mentions(tool.At.Short(), record.ToolName(server.Name, name))
			}
		}
	}
	found.Problems, found.Unseen = record.Set(found.Problems...), record.Set(found.Unseen...)
	return found, nil
}
