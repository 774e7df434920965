package ring

import (
	"errors"
	"math/big"
	"strings"
	"time"

	"writ/internal/ring/expr"
)

// Unit is how many of the integer steps that budgets count make 1. Amounts are rounded up to a step.
const Unit = 1_000_000

// MaxAmount is the most that a budget or one charge can be.
const MaxAmount = 1_000_000_000_000

// Whose budget it is.
const (
	PerPrincipal = "principal"
	PerSession   = "session"
	PerEveryone  = "everyone"
)

// Budget limits how often some tools run, or the sum of one of their arguments.
type Budget struct {
	// ID does not depend on Limit, so that raising a budget keeps what was spent.
	ID    string
	Where string
	Tool  string
	When  *expr.Expr
	// Sum is what a call costs. Without it, each costs 1.
	Sum   *expr.Expr
	Limit int64
	Per   string
	// Window is zero for a budget that never refills.
	Window time.Duration
}

// Charge is what a call takes from one budget, in steps.
type Charge struct {
	Budget *Budget
	Amount int64
}

// Steps converts an amount, rounding up.
func Steps(amount *big.Rat) (int64, error) {
	if amount.Sign() < 0 || amount.Cmp(big.NewRat(MaxAmount, 1)) > 0 {
		return 0, errors.New("an amount must be between 0 and a million million")
	}
	steps := new(big.Int).Mul(amount.Num(), big.NewInt(Unit))
	steps.Add(steps, amount.Denom()).Sub(steps, big.NewInt(1))
	return steps.Div(steps, amount.Denom()).Int64(), nil
}

func formatSteps(steps int64) string {
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(steps, Unit).FloatString(6), "0"), ".")
}

// Allowance describes the limit, as in "500 per principal in 24h0m0s".
func (b *Budget) Allowance() string {
	text := formatSteps(b.Limit)
	if b.Sum == nil {
		text += " calls"
	}
	if b.Per != PerEveryone {
		text += " per " + b.Per
	}
	if b.Window > 0 {
		text += " in " + b.Window.String()
	}
	return text
}

func (b *Budget) cost(vars expr.Vars) (int64, error) {
	if b.When != nil {
		if applies, err := b.When.Holds(vars); err != nil || !applies {
			return 0, err
		}
	}
	if b.Sum == nil {
		return Unit, nil
	}
	amount, err := b.Sum.Number(vars)
	if err != nil {
		return 0, err
	}
	return Steps(amount)
}

// charge returns what the call costs, or the refusal if a budget cannot bear it.
func charge(in Input) ([]Charge, *Finding) {
	var charges []Charge
	for _, budget := range in.Policy.Budgets {
		var refusal Finding
		left := max(0, budget.Limit-in.Facts.Spent[budget.ID])
		switch amount, err := budget.cost(in.Vars); {
		case err != nil:
			refusal = refuse("rule_error", "the budget at %s could not be evaluated, which denies: %s", budget.Where, explain(err))
		case amount > left:
			refusal = refuse(TriggerOverBudget, "the budget at %s allows %s; this call needs %s and %s is left%s",
				budget.Where, budget.Allowance(), formatSteps(amount), formatSteps(left), budget.wayForward(left))
		case amount > 0:
			charges = append(charges, Charge{budget, amount})
			continue
		default:
			continue
		}
		refusal.Sources = []string{budget.ID}
		return nil, &refusal
	}
	return charges, nil
}

func (b *Budget) wayForward(left int64) string {
	ways := []string{"have a person raise it"}
	if b.Window > 0 {
		ways = append(ways, "wait for it to refill")
	}
	if left > 0 && b.Sum != nil {
		ways = append(ways, "ask for less")
	}
	return ": " + strings.Join(ways, ", or ")
}
