package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"writ/internal/engine"
	"writ/internal/node"
)

// Bounds on a reply. The slowest is that of a verification, or of an undo that runs to its tool's timeout.
const (
	maxReply     = 8 * maxBody
	replyTimeout = time.Hour
)

// Client performs verbs, in this process or on a remote `writ serve`.
type Client struct {
	local       caller
	base, token string
}

var remote = &http.Client{Timeout: replyTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Local returns a client that acts on a node as a principal.
func Local(n *node.Node, by engine.Principal) *Client { return &Client{local: caller{n, by}} }

// Remote returns a client of the `writ serve` at an address.
func Remote(address, token string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, invalid("the address must look like https://writ.example.com or http://127.0.0.1:9748")
	}
	return &Client{base: strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"), token: token}, nil
}

func (c *Client) send(ctx context.Context, r route, in, out any) error {
	target, header, body, err := writeInput(r, in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, r.method, c.base+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	header.Set("Authorization", "Bearer "+c.token)
	request.Header, request.GetBody = header, nil // with GetBody, the transport may send a request twice
	response, err := remote.Do(request)
	if err != nil {
		return fmt.Errorf("reach %s: %w", c.base, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	reply := io.LimitReader(response.Body, maxReply)
	if response.StatusCode != http.StatusOK {
		if problem := new(Problem); json.UnmarshalRead(reply, problem) == nil && problem.Detail != "" {
			return problem
		}
		return fmt.Errorf("%s answered %s, and may not be a writ server", c.base, response.Status)
	}
	if err := json.UnmarshalRead(reply, out, Lenient); err != nil {
		return fmt.Errorf("read the answer of %s: %w", c.base, err)
	}
	return nil
}
