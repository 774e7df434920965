package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"writ/internal/record"
	"writ/internal/spelling"
)

// DefaultAddress is where `writ serve` listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:9748"

// PublicURL is where people reach the console, with no slash at the end.
type PublicURL string

// UnmarshalText refuses what could not start a link.
func (p *PublicURL) UnmarshalText(text []byte) error {
	*p = PublicURL(strings.TrimRight(string(text), "/"))
	if u, err := url.Parse(string(*p)); err != nil || u.Scheme+"://"+u.Host != string(*p) || !isWeb(u) {
		return errors.New("expected a scheme and a host alone, as in https://writ.example.com")
	}
	return nil
}

func isWeb(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }

// Channel is one entry under `notify:`.
type Channel struct {
	Desktop bool     `yaml:"desktop"`
	Slack   Template `yaml:"slack"`
	Webhook Template `yaml:"webhook"`
	// Secret signs what is sent to Webhook.
	Secret Template `yaml:"secret"`
	// On lists the kinds of alert. By default a webhook gets all, and people get those that need them.
	On []string `yaml:"on"`

	ID string
}

func (c *Channel) validate() error {
	kinds := []string{record.AlertPending, record.AlertIncident, record.AlertDecided}
	chosen := slices.DeleteFunc([]bool{c.Desktop, c.Slack != "", c.Webhook != ""}, func(set bool) bool { return !set })
	if len(chosen) != 1 {
		return errors.New("each entry of notify has one of `desktop: true`, slack and webhook")
	}
	if (c.Webhook == "") != (c.Secret == "") {
		return errors.New("webhook and secret go together")
	}
	if address := string(c.Slack + c.Webhook); address != "" && !strings.Contains(address, "${") {
		if u, err := url.Parse(address); err != nil || !isWeb(u) {
			return errors.New("the address must start with http:// or https://")
		}
	}
	for _, kind := range c.On {
		if !slices.Contains(kinds, kind) {
			return fmt.Errorf("on cannot be %q%s", kind, spelling.Hint(kind, kinds))
		}
	}
	if c.On == nil {
		if c.On = kinds; c.Webhook == "" {
			c.On = kinds[:2]
		}
	}
	c.ID = contentID("channel", c.Desktop, c.Slack, c.Webhook)
	return nil
}
