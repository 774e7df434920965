// Package notify delivers the ledger's outbox to people and programs, at least once.
package notify

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"writ/internal/config"
	"writ/internal/ledger"
	"writ/internal/record"
)

const (
	lookInterval = 250 * time.Millisecond
	sendLimit    = 5 * time.Second
	// Retries start after sendLimit, double up to slowestRetry, and end after about two days.
	slowestRetry = time.Hour
	maxAttempts  = 60
	perLook      = 100
)

// Courier delivers letters for the channels of one node's config.
type Courier struct {
	Ledger *ledger.Ledger
	Config func() *config.Config
	Expand func(config.Template) (string, error)
	Now    func() time.Time
}

// Run delivers until ctx ends, and then once more, so that a brief command's own letters go out.
func (c *Courier) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(lookInterval):
		}
		c.Deliver()
	}
}

// Deliver tries the letters that are due. A channel that fails costs only its own.
func (c *Courier) Deliver() {
	var channels sync.WaitGroup
	for _, channel := range c.Config().Notify {
		channels.Go(func() {
			letters, err := c.Ledger.DueLetters(channel.ID, c.Now(), perLook)
			for i := 0; err == nil && i < len(letters); i++ {
				err = c.deliver(channel, letters[i])
			}
			if err != nil {
				slog.Warn("a notification was not delivered", "error", err)
			}
		})
	}
	channels.Wait()
}

func (c *Courier) deliver(channel *config.Channel, letter ledger.Letter) error {
	retry := min(sendLimit<<min(letter.Attempts, 10), slowestRetry) + time.Second
	if taken, err := c.Ledger.TakeLetter(letter, c.Now().Add(retry)); !taken {
		return err
	}
	var alert record.Alert
	err := json.Unmarshal(letter.Body, &alert)
	// No one wants to be called to a request that has been answered meanwhile.
	step, _ := c.Ledger.Step(letter.Action)
	if stale := alert.Kind == record.AlertPending && channel.Webhook == "" && step > letter.Step; err == nil && !stale {
		alert.Link = string(c.Config().PublicURL) + "/actions/" + alert.Action
		err = c.send(channel, letter, alert)
	}
	if err == nil || letter.Attempts+1 >= maxAttempts {
		err = errors.Join(err, c.Ledger.DropLetter(letter))
	}
	return err
}
