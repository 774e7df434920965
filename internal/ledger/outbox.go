package ledger

import "time"

// Letter is a notification about one step of an action, for one channel. It is stored with that step's commit.
type Letter struct {
	Action   string
	Step     int
	Channel  string
	Body     []byte
	Attempts int
}

func (tx *transaction) post(letter Letter) error {
	return tx.sql.exec("INSERT INTO outbox VALUES (?, ?, ?, ?, 0, 0)", letter.Action, letter.Step, letter.Channel, letter.Body)
}

// DueLetters returns the oldest of a channel's letters that may be tried now.
func (l *Ledger) DueLetters(channel string, now time.Time, limit int) (letters []Letter, err error) {
	letter := Letter{Channel: channel}
	err = l.read.each("SELECT action, step, body, attempts FROM outbox WHERE due <= ? AND channel = ? ORDER BY due, action, step LIMIT ?",
		[]any{now.UnixMicro(), channel, limit}, []any{&letter.Action, &letter.Step, &letter.Body, &letter.Attempts}, func() error {
			letters = append(letters, letter)
			return nil
		})
	return letters, wrapRead(err)
}

// TakeLetter counts an attempt, and keeps other nodes off the letter until a time. Only one node gets true.
func (l *Ledger) TakeLetter(letter Letter, until time.Time) (taken bool, err error) {
	err = l.read.each("UPDATE outbox SET attempts = attempts + 1, due = ? WHERE action = ? AND step = ? AND channel = ? AND attempts = ? RETURNING attempts",
		[]any{until.UnixMicro(), letter.Action, letter.Step, letter.Channel, letter.Attempts}, []any{new(int)}, func() error {
			taken = true
			return nil
		})
	return taken && err == nil, err
}

// DropLetter removes a letter that was delivered, or given up on.
func (l *Ledger) DropLetter(letter Letter) error {
	return l.read.exec("DELETE FROM outbox WHERE action = ? AND step = ? AND channel = ?", letter.Action, letter.Step, letter.Channel)
}
