package ledger

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/record"
)

// Glance is what every call needs to know before it is gated.
type Glance struct {
	Epoch    int64
	Trail    record.Trail
	LastCall time.Time
}

// Glance reads the authority epoch and a session's trail.
func (l *Ledger) Glance(session record.Session) (Glance, error) {
	var g Glance
	var lastCall int64
	err := l.read.each(`SELECT a.watermark, s.trail, coalesce(s.last_call, 0) FROM sessions a LEFT JOIN sessions s ON s.session = ? WHERE a.session = ?`,
		[]any{packSession(session), authoritySession}, []any{&g.Epoch, (*[]byte)(&g.Trail), &lastCall}, nil)
	if lastCall != 0 {
		g.LastCall = time.UnixMicro(lastCall).UTC()
	}
	return g, wrapRead(err)
}

// Settings returns the latest value of each setting that changed after an epoch, and the newest epoch among them.
func (l *Ledger) Settings(after int64) (settings []record.Setting, epoch int64, err error) {
	var s record.Setting
	epoch = after
	err = l.read.each("SELECT kind, name, value, epoch FROM settings WHERE epoch > ? ORDER BY epoch",
		[]any{after}, []any{&s.Kind, &s.Name, (*[]byte)(&s.Value), &epoch}, func() error {
			settings = append(settings, s)
			return nil
		})
	return settings, epoch, wrapRead(err)
}

// Claimed returns the action that each claim points at, or "".
func (l *Ledger) Claimed(claims []Claim) ([]string, error) {
	actions, err := l.read.claimed(claims)
	return actions, wrapRead(err)
}

func (s *statements) claimed(claims []Claim) ([]string, error) {
	actions := make([]string, len(claims))
	for i, claim := range claims {
		if err := s.one("SELECT action FROM claims WHERE claim = ?", claim[:], &actions[i]); err != nil {
			return nil, err
		}
	}
	return actions, nil
}

// Spent returns what an account has spent within its window.
func (l *Ledger) Spent(account Account) (int64, error) {
	spent, err := l.read.spent(account)
	return spent, wrapRead(err)
}

func (s *statements) spent(account Account) (spent int64, err error) {
	err = s.each("SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM spending WHERE account = ? AND slice_end > ?",
		[]any{account.Name, account.horizon()}, []any{&spent}, nil)
	return spent, err
}

// Step returns how many entries have changed an action.
func (l *Ledger) Step(action string) (int, error) {
	step, err := l.read.step(action)
	return step, wrapRead(err)
}

func (s *statements) step(action string) (step int, err error) {
	err = s.one("SELECT step FROM actions WHERE id = ?", action, &step)
	return step, err
}

// Document returns the text that a digest names.
func (l *Ledger) Document(digest record.Digest) (jsontext.Value, error) {
	var body []byte
	if err := l.read.one("SELECT body FROM documents WHERE digest = ?", string(digest), &body); err != nil || body != nil {
		return body, wrapRead(err)
	}
	return nil, fmt.Errorf("document %s: %w", digest, ErrNotFound)
}

func wrapRead(err error) error {
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	return nil
}
