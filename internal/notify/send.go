package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	"writ/internal/config"
	"writ/internal/ledger"
	"writ/internal/record"
)

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (c *Courier) send(channel *config.Channel, letter ledger.Letter, alert record.Alert) error {
	ctx, cancel := context.WithTimeout(context.Background(), sendLimit)
	defer cancel()
	if channel.Desktop {
		return onDesktop(ctx, sentence(alert)+"\n"+alert.Link)
	}
	address, err := c.Expand(channel.Slack + channel.Webhook)
	if err != nil {
		return err
	}
	if channel.Slack != "" {
		return post(ctx, address, http.Header{}, forSlack(alert))
	}
	secret, err := c.Expand(channel.Secret)
	if err != nil {
		return err
	}
	body := record.Canonical(alert)
	header, err := sign(secret, letter.Action+"-"+strconv.Itoa(letter.Step), c.Now().Unix(), body)
	if err != nil {
		return err
	}
	return post(ctx, address, header, body)
}

// sentence quotes the tool's name, which a server or an agent chose, so that nothing in it is hidden.
func sentence(a record.Alert) string {
	call := fmt.Sprintf("%s's call to %.100q (%s)", a.Principal, a.Tool, record.ShortID(a.Action))
	switch a.Kind {
	case record.AlertPending:
		return "Approval needed: " + call
	case record.AlertIncident:
		return fmt.Sprintf("Incident for %s: %s in %s", a.Incident.Owner, a.Incident.Code, call)
	}
	return "Now " + string(a.Status) + ": " + call
}

// forSlack puts the sentence in a plain-text block, where Slack finds no mention, link or markup.
func forSlack(a record.Alert) []byte {
	type object = map[string]any
	section := func(kind, text string) object {
		return object{"type": "section", "text": object{"type": kind, "text": text}}
	}
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(sentence(a))
	return record.Canonical(object{"text": text, "mrkdwn": false, "blocks": []object{section("plain_text", text), section("mrkdwn", "<"+a.Link+"|Open in writ>")}})
}

// sign makes the headers of the Standard Webhooks scheme.
func sign(secret, id string, timestamp int64, body []byte) (_ http.Header, err error) {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, errors.New("a webhook secret that starts with whsec_ must go on in base64")
		}
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%d.%s", id, timestamp, body)
	return http.Header{
		"Webhook-Id": {id}, "Webhook-Timestamp": {strconv.FormatInt(timestamp, 10)},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}, nil
}

// post keeps the address out of its errors: Slack's is a credential.
func post(ctx context.Context, address string, header http.Header, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its address is not a URL")
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("post to %s: %w", request.URL.Host, failure.Err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	}
	return nil
}

func onDesktop(ctx context.Context, text string) error {
	cmd := exec.CommandContext(ctx, "notify-send", "--app-name=writ", "--", "writ", html.EscapeString(text))
	if runtime.GOOS == "darwin" {
		cmd = exec.CommandContext(ctx, "osascript", "-e", "on run argv", "-e", `display notification (item 1 of argv) with title "writ"`, "-e", "end run", text)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s", cmd.Args[0], cmp.Or(string(bytes.TrimSpace(out)), err.Error()))
	}
	return nil
}
