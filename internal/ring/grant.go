package ring

import (
	"slices"

	"writ/internal/record"
	"writ/internal/ring/expr"
)

// Grant is a person's standing consent, compiled.
type Grant struct {
	record.Grant
	Condition *expr.Expr
}

// Uses is the budget that counts the grant's uses, or nil if they are not limited.
func (g *Grant) Uses() *Budget {
	if g.Count == 0 {
		return nil
	}
	return &Budget{ID: g.ID, Limit: int64(g.Count) * Unit, Per: PerEveryone}
}

// covers reports whether the grant stands in for the approval that a finding asks for. It does so only where
// its granter's one keystroke would have been enough.
func (g *Grant) covers(in Input, asked Finding) bool {
	if !slices.Contains(in.Facts.Grants, g.ID) || asked.HighRisk || CheckReviewer(g.By, in.Facts.Requesters) != nil || !asked.Quorum.MetBy(g.By) {
		return false
	}
	if uses := g.Uses(); uses != nil && in.Facts.Spent[g.ID] >= uses.Limit {
		return false
	}
	if g.Condition == nil {
		return true
	}
	holds, _ := g.Condition.Holds(in.Vars) // after an error the call just asks
	return holds && !in.Facts.Opaque
}

// applyGrants lets a grant answer what the rules ask. A call that has its own approval needs none.
func applyGrants(in Input, asked Finding) Finding {
	if asked.Recommendation != record.AskFirst || in.Facts.Approval != nil {
		return asked
	}
	for _, grant := range in.Policy.Grants {
		if grant.covers(in, asked) {
			granted := byDefault(grant.ID, pass())
			if granted.NotAfter = grant.Expires; grant.Count > 0 {
				granted.Charges = []Charge{{grant.Uses(), Unit}}
			}
			return granted
		}
	}
	return asked
}
