package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/record"
)

// Status is how a call ended, for its caller.
type Status string

// The statuses of a call.
const (
	Done     Status = "done"
	Replayed Status = "replayed"
	Pending  Status = "pending"
	Running  Status = "running"
	Denied   Status = "denied"
	Failed   Status = "failed"
	Unknown  Status = "unknown"
)

// RepeatTool is the tool with which an agent repeats an action on purpose.
const RepeatTool = "writ_repeat"

// Result is what a caller is told.
type Result struct {
	Action *record.Action
	Status Status
	// Result is the tool's own answer, and Fault a protocol error that it gave instead. Either is set only where
	// the caller should have it.
	Result, Fault jsontext.Value
	// Notice is writ's word, written for a model to act on. It is empty when the tool's answer says it all.
	Notice string
	// Proceed permits the caller to perform a claimed action.
	Proceed bool
}

func notice(format string, args ...any) string { return "writ: " + fmt.Sprintf(format, args...) }

func sentence(reasons []string) string { return strings.TrimRight(strings.Join(reasons, "; "), ".") }

func denied(a *record.Action, reasons []string) Result {
	return Result{Action: a, Status: Denied, Notice: notice("DENIED, not run: %s. (action %s)", sentence(reasons), a.ID)}
}

// resultOf tells a caller how its own action stands.
func resultOf(a *record.Action) Result {
	r := Result{Action: a}
	reasons, receipt := a.Texts(record.PayloadReasons), a.Receipt()
	switch a.Status {
	case record.StatusPending, record.StatusApproved:
		r.Status, r.Notice = Pending, notice("PENDING, not run yet: a person must approve this call, as %s. Ask the user to run `writ approve %s`. "+
			"Then make exactly the same call again; it will run once. Do not try to get the same effect another way.", sentence(reasons), a.ID)
	case record.StatusDenied, record.StatusExpired:
		return denied(a, reasons)
	case record.StatusRunning:
		r.Status, r.Notice = Running, notice("RUNNING: this call was already started, and has not ended. It was not started again. "+
			"Make exactly the same call later to get its result. (action %s)", a.ID)
	case record.StatusUnknown:
		r.Status, r.Notice = Unknown, notice("UNKNOWN: this call may or may not have taken effect, as %s. Do not retry it, and do not try another way. "+
			"Tell the user, who can check and then run `writ resolve %s --happened` or `--did-not-happen`.", sentence(reasons), a.ID)
	case record.StatusFailed:
		r.Status = Failed
		r.describeFailure(a, receipt, reasons)
	default:
		r.Status, r.Result = Done, a.Payload(record.PayloadResult)
		if receipt.Seq > 0 && (receipt.Claim == nil || !receipt.Claim.Happened) {
			r.Notice = notice("DONE: this call DID take effect (%s). Do not retry it. (action %s)", receipt.Summary, a.ID)
		}
	}
	return r
}

func (r *Result) describeFailure(a *record.Action, receipt record.Receipt, reasons []string) {
	switch {
	case receipt.Status == record.EffectPartial:
		r.Result = a.Payload(record.PayloadResult)
		r.Notice = notice("FAILED: only part of this call took effect. What remains: %s. Do not retry it; tell the user. (action %s)", sentence(a.Texts(record.PayloadRemains)), a.ID)
	case a.Overturned():
		r.Status, r.Notice = Unknown, notice("UNKNOWN: this call was taken to have failed, but word came later that it DID take effect. "+
			"Do not retry it. Tell the user, who can look at it with `writ show %s`.", a.ID)
	case receipt.Claim != nil && !receipt.Claim.Happened:
		r.Result, r.Fault = a.Payload(record.PayloadResult), a.Payload(record.PayloadFault)
	case receipt.Observation != nil && receipt.Observation.By == record.ByWrit:
		r.Fault, r.Notice = a.Payload(record.PayloadFault), notice("FAILED, not run: %s. It is safe to try again. (action %s)", sentence(reasons), a.ID)
	default:
		r.Notice = notice("FAILED: this call did NOT take effect (%s). (action %s)", receipt.Summary, a.ID)
	}
}

// recalled tells a caller how an earlier action stands, when its own call was not run because of that.
func recalled(a *record.Action, howToRepeat func(id string) string) Result {
	r := resultOf(a)
	when := a.Changed.Format(time.RFC3339)
	how := fmt.Sprintf(`call %s with {"id": %q}`, RepeatTool, a.ID)
	if howToRepeat != nil {
		how = howToRepeat(a.ID)
	}
	again := "To do it again on purpose, " + how + "."
	switch {
	case a.Status == record.StatusUndone:
		return Result{Action: a, Status: Denied, Notice: notice("DENIED, not run: this call already ran, and %s undid it at %s. %s", a.DecidedBy, when, again)}
	case r.Status == Done:
		r.Status, r.Notice = Replayed, notice("REPLAYED: this same call already took effect at %s, and was NOT run again. Any result here is from then. %s", when, again)
	case r.Status == Failed && a.Incident == nil || r.Status == Failed && r.Notice == "":
		r.Notice = notice("FAILED earlier, at %s, and NOT run again (%s). A call that reports failure may still have had an effect, so check first. %s", when, a.Receipt().Summary, again)
		if r.Fault != nil {
			r.Notice, r.Fault = r.Notice+" The error was: "+string(r.Fault), nil
		}
	}
	return r
}

func readResult(a *record.Action, reply adapter.Reply) Result {
	r := Result{Action: a, Status: Done, Result: reply.Result, Fault: reply.Fault}
	if reply.Outcome != adapter.Succeeded {
		r.Status = Failed
	}
	if r.Result == nil && r.Fault == nil {
		r.Notice = notice("FAILED: %s. It is safe to try again. (action %s)", reply.Cause, a.ID)
	}
	return r
}

func unrecorded(a *record.Action, cause error) Result {
	return Result{Action: a, Status: Unknown, Notice: notice("UNKNOWN: this call was sent, but its outcome could not be recorded (%v). "+
		"Do not retry it, and do not try another way. Tell the user. (action %s)", cause, a.ID)}
}
