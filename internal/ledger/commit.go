package ledger

import (
	"time"

	"writ/internal/record"
)

// Commit is a set of entries that are stored together or not at all.
type Commit struct {
	Appends []Append
	// Claims are pointed at the first entry's action.
	Claims    []Claim
	Charges   []Charge
	Documents record.Documents
	Letters   []Letter
	// Flush makes the commit wait until it would survive a loss of power.
	Flush bool
	// Check sees the store as it stands inside the transaction. If it returns an error, nothing is stored.
	Check func(*Seen) error
}

// Append is one entry for one session's chain.
type Append struct {
	Session  record.Session
	Entry    *record.Entry
	Payloads record.Payloads
	// Action is the action after the entry, or nil if the entry does not change one.
	Action *record.Action
	// Mark is added to the session's trail.
	Mark record.Trail
}

// Claim is a keyed hash by which a later call finds an action.
type Claim [16]byte

// Charge is an amount taken from an account, or given back if it is negative.
type Charge struct {
	Account Account
	Amount  int64
}

// Account is one party's share of a budget, at one moment.
type Account struct {
	Name string
	At   time.Time
	// Window is how long spending counts, or zero for ever.
	Window time.Duration
}

// windowSlices sets how finely a window slides. Spending counts until the whole of its slice has left the window,
// which errs on the side of the limit.
const windowSlices = 60

func (a Account) sliceEnd() int64 {
	if a.Window == 0 {
		return 0
	}
	width := a.Window.Microseconds() / windowSlices
	return (a.At.UnixMicro()/width + 1) * width
}

func (a Account) horizon() int64 {
	if a.Window == 0 {
		return -1
	}
	return a.At.Add(-a.Window).UnixMicro()
}

// Seen is the state of all that a commit touches, in the order that the commit lists them.
type Seen struct {
	Epoch   int64
	Appends []Position
	// Claims holds the action that each claim points at, or "".
	Claims []string
	Spent  []int64
}

// Position is where an entry would land.
type Position struct {
	// Watermark is the session's by its own account, and LastEntry that of its last stored entry.
	Watermark, LastEntry int64
	// Step is the action's.
	Step int
}

// pending is a commit on its way through the writer, with all the work done that needs no lock.
type pending struct {
	*Commit
	encoded []encodedAppend
	// turn receives the commit's result, or errYourTurn.
	turn chan error
}

type encodedAppend struct {
	session        string
	digest         record.Digest
	body, payloads []byte
}

// Commit stores the entries. Commits that arrive together share one transaction and one flush.
// An error that Check did not return is an *Error.
func (l *Ledger) Commit(c *Commit) error {
	p := &pending{Commit: c, encoded: make([]encodedAppend, len(c.Appends)), turn: make(chan error, 1)}
	for i, a := range c.Appends {
		p.encoded[i] = record.WithCanonical(a.Entry, func(body []byte) encodedAppend {
			return encodedAppend{packSession(a.Session), record.Sum(body), packBody(body), packPayloads(a.Payloads)}
		})
	}
	return l.writer.submit(p)
}

// Error is a failure of the store itself.
type Error struct {
	Cause error
	// Doubtful says that it struck during the commit proper, which may therefore have happened.
	Doubtful bool
}

func (e *Error) Error() string { return "write to the ledger: " + e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }
