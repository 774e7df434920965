package ring

import (
	"cmp"
	"fmt"
	"strings"

	"writ/internal/record"
)

// The defaults that decide when no rule matches, as policy_quorum_source_ids name them.
const (
	defaultRead      = "default:read"
	defaultContained = "default:contained"
	DefaultAsk       = "default:ask"
	defaultDirected  = "default:directed"
)

// policy asks whether the principal, the rules and the budgets permit the call.
func policy(in Input) Finding {
	facts, tool := in.Facts, in.Policy.Tool
	switch {
	case facts.Halt != "" && !facts.Directed:
		return refuse(TriggerHalted, "writ is halted (%s); a person can lift that with `writ resume`", facts.Halt)
	case facts.Lapsed:
		return refuse("token_lapsed", "the caller's token has expired or been revoked")
	case !WithinCeilings(facts.Ceilings, tool):
		return refuse(TriggerCeiling, "the caller's token does not cover %s", tool)
	case len(in.Policy.Misfits) > 0:
		return refuse("rule_misfit", "%s; until a person corrects the config, %s is refused", in.Policy.Misfits[0], tool)
	}
	finding := applyGrants(in, applyRules(in))
	if finding.State == record.Fail || facts.Directed {
		return finding
	}
	charges, overdrawn := charge(in)
	if overdrawn != nil {
		return *overdrawn
	}
	if len(facts.Degraded) > 0 && facts.Effect && finding.State == record.Pass {
		asked := applyRules(in)
		finding = ask("degraded", fmt.Sprintf("writ is in degraded mode (%s), so every effect asks until `writ resume`", strings.Join(facts.Degraded, ", ")))
		finding.Sources, finding.Quorum = asked.Sources, asked.Quorum
	}
	finding.Charges = append(finding.Charges, charges...)
	return finding
}

// applyRules lets the strictest match win, and falls back on the defaults.
func applyRules(in Input) Finding {
	matched := map[string][]*Rule{}
	for _, rule := range in.Policy.Rules {
		applies, err := true, error(nil)
		if rule.When != nil {
			applies, err = rule.When.Holds(in.Vars)
		}
		if err != nil {
			finding := refuse("rule_error", "the rule at %s (`%s`) could not be evaluated, which denies: %s", rule.Where, rule.When.Source, explain(err))
			finding.Sources = []string{rule.ID}
			return finding
		}
		if applies && (rule.Then != Allow || !in.Facts.Opaque) {
			matched[rule.Then] = append(matched[rule.Then], rule)
		}
	}
	facts := in.Facts
	switch {
	case matched[Deny] != nil:
		return citing(matched[Deny], refuse(TriggerDenied, "%s", matched[Deny][0].describe("denies")))
	case facts.Directed:
		return byDefault(defaultDirected, pass())
	case matched[Ask] != nil:
		return citing(matched[Ask], ask("rule_asks", matched[Ask][0].describe("asks for approval of")))
	case matched[Allow] != nil:
		return citing(matched[Allow], pass())
	case !facts.Effect:
		return byDefault(defaultRead, pass())
	case facts.Contained:
		return byDefault(defaultContained, pass())
	}
	return byDefault(DefaultAsk, ask("no_rule", cmp.Or(facts.Caution, in.Policy.Tool+" has side effects, and no rule allows it")))
}

func (r *Rule) describe(verb string) string {
	text := fmt.Sprintf("the rule at %s %s this call", r.Where, verb)
	if r.Reason != "" {
		return text + ": " + r.Reason
	}
	if r.When != nil {
		return text + ", as `" + r.When.Source + "`"
	}
	return text
}

func explain(err error) string {
	if strings.HasPrefix(err.Error(), "no such key") {
		return fmt.Sprintf("%.200s; send that argument, or have the rule test for it with has()", err)
	}
	return fmt.Sprintf("%.200s", err)
}

func citing(rules []*Rule, finding Finding) Finding {
	for _, rule := range rules {
		finding.Sources = append(finding.Sources, rule.ID)
		finding.HighRisk = finding.HighRisk || rule.HighRisk
		if finding.Quorum.People = max(finding.Quorum.People, rule.People); len(rule.Approvers) > 0 {
			finding.Quorum.Groups = append(finding.Quorum.Groups, rule.Approvers)
		}
	}
	return finding
}

func byDefault(source string, finding Finding) Finding {
	finding.Sources = []string{source}
	return finding
}
