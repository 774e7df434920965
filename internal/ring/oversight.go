package ring

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"writ/internal/record"
)

// The operating points of the checks on a high-risk approval.
const (
	// ReadingTime is the least time in which a card can have been read.
	ReadingTime = 30 * time.Second
	// LongestRun approvals in a row, with no denial and no break of Rest among them, are a rubber stamp.
	LongestRun = 8
	Rest       = 10 * time.Minute
	// MostDecisions within Rest overload a reviewer.
	MostDecisions = 30
)

// ErrSelfApproval refuses a decision by the one who asked.
var ErrSelfApproval = errors.New("no one approves their own request; another reviewer has to")

// CheckReviewer refuses a reviewer who made the request, or whose token was delegated by one who did.
func CheckReviewer(reviewer string, requesters []string) error {
	if slices.Contains(requesters, reviewer) || slices.Contains(requesters, record.Root(reviewer)) {
		return ErrSelfApproval
	}
	return nil
}

// oversight asks whether a person's decision was a fit one. Review.Check has judged the rest as it was made.
func oversight(in Input) Finding {
	approval := in.Facts.Approval
	if approval == nil {
		return pass()
	}
	if err := CheckReviewer(approval.Approver, in.Facts.Requesters); err != nil {
		return refuse("self_approval", "%v", err)
	}
	finding := pass()
	finding.Metrics = map[string]any{"checked": approval.Checked, "retyped": approval.Retyped}
	return finding
}

// Review is an approval that is being given to a high-risk action.
type Review struct {
	Reason string
	// Retyped says that the reviewer typed the tool's name, which shows that they are looking.
	Retyped bool
	// Shown is when the reviewer could first have seen the card.
	Shown, Now time.Time
	// Contradiction is what another ring found against the action, and Seconded that another person has approved it.
	Contradiction string
	Seconded      bool
	// Earlier are the reviewer's latest decisions, newest first.
	Earlier []PastDecision
}

// PastDecision is one of a reviewer's earlier decisions.
type PastDecision struct {
	Time     time.Time
	Approved bool
	Reason   string
}

// Objection is why an approval was turned away. There is always a way forward for a person who works alone.
type Objection struct {
	Check string
	// Retype says that typing the tool's name overcomes it.
	Retype  bool
	Problem string
}

func (o *Objection) Error() string { return o.Problem }

// Check returns the first objection to the approval, or nil.
func (r Review) Check() *Objection {
	run, recent := r.tally()
	slowed := func(check, format string, args ...any) *Objection {
		return &Objection{check, true, fmt.Sprintf(format, args...)}
	}
	switch wait := ReadingTime - r.Now.Sub(r.Shown); {
	case strings.TrimSpace(r.Reason) == "":
		return &Objection{Check: "no_reason", Problem: "it is high-risk, so say why it is right"}
	case r.isBoilerplate():
		return &Objection{Check: "boilerplate", Problem: "that reason would fit any request; say what you checked about this one"}
	case r.Retyped:
		return nil
	case r.Contradiction != "" && !r.Seconded:
		return slowed("contradiction", "writ found something against it (%s); check that by other means", r.Contradiction)
	case wait > 0:
		return slowed("too_quick", "it is high-risk, and that was too quick to have read it; take another %s", wait.Truncate(time.Second)+time.Second)
	case run >= LongestRun:
		return slowed("long_run", "you have approved %d in a row; ask another reviewer, or take a break of %s", run, Rest)
	case recent >= MostDecisions:
		return slowed("overloaded", "you have made %d decisions in %s; ask another reviewer, or take a break", recent, Rest)
	}
	return nil
}

func (r Review) tally() (run, recent int) {
	unbroken, later := true, r.Now
	for _, past := range r.Earlier {
		if unbroken = unbroken && past.Approved && later.Sub(past.Time) < Rest; unbroken {
			run++
		}
		if later = past.Time; r.Now.Sub(past.Time) < Rest {
			recent++
		}
	}
	return run, recent
}

var emptyWords = strings.Fields(`a ack all approve approved approving as asdf be by checked do done fine for go ahead good i is it its
	lgtm look looks me n na needed no none ok okay please problem reason requested right s safe seems should sure test thanks that the this to yes`)

// isBoilerplate reports whether the reason is made of nothing but assent, or was pasted into the last few approvals too.
func (r Review) isBoilerplate() bool {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	}
	given, reused := words(r.Reason), 0
	for _, past := range r.Earlier[:min(len(r.Earlier), LongestRun)] {
		if slices.Equal(words(past.Reason), given) {
			reused++
		}
	}
	const fewestBytes, mostReuses = 6, 2
	telling := slices.DeleteFunc(given, func(word string) bool { return slices.Contains(emptyWords, word) })
	return reused >= mostReuses || len(strings.Join(telling, "")) < fewestBytes
}

// FalseAlarm reports whether a rule that asked so often, and was approved so often, is one that people have
// learnt to wave through.
func FalseAlarm(asks, approved int) bool { return asks >= 8 && approved*4 >= asks*3 }
