package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"writ/internal/engine"
	"writ/internal/node"
)

const (
	maxCode       = 1 << 10
	proofPatience = 3 * time.Second
)

// Link is the address that signs a browser in. The code is its fragment, which no proxy logs and no link preview spends.
func Link(address, code string) string { return address + "/#" + code }

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxCode)
	token, err := c.node.Engine.SignIn(r.PostFormValue("code"))
	if err != nil && !errors.Is(err, engine.ErrUnauthorised) {
		slog.Error("a sign-in failed", "error", err)
		err = errors.New("writ cannot reach its ledger")
	}
	c.answer(w, receipt{Token: token}, err)
}

func proof(n *node.Node, challenge string) []byte {
	mac := hmac.New(sha256.New, n.Key.Derive("console proof"))
	mac.Write([]byte(n.Ledger.ID() + " " + challenge))
	return mac.Sum(nil)
}

func (c *console) prove(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(proof(c.node, r.URL.RawQuery)) // a client that has left cannot be told
}

// ServedAt reports whether a console of this node's ledger answers at an address. Anything else that is listening
// there must not be sent a sign-in link.
func ServedAt(ctx context.Context, n *node.Node, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, proofPatience)
	defer cancel()
	challenge := rand.Text()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"/console/proof?"+challenge, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxCode))
	return err == nil && hmac.Equal(answer, proof(n, challenge))
}
