package notify_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/ledger"
	"writ/internal/notify"
	"writ/internal/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestNotificationsAreDurableSignedAndHoldOnlyText(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the desktop is stood in for by a shell script called notify-send")
	}
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "notify-send"), []byte("#!/bin/sh\necho \"$4\" >> "+dir+"/desktop\n"), 0o700))
	t.Setenv("PATH", dir)
	var mu sync.Mutex
	down, got := true, map[string][]string{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := string(must(io.ReadAll(r.Body)))
		mac := hmac.New(sha256.New, []byte("key"))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if signed := r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)); r.URL.Path == "/hook" && (down || !signed) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		got[r.URL.Path] = append(got[r.URL.Path], body)
	}))
	defer receiver.Close()
	settings := must(config.Parse("writ.yaml", fmt.Appendf(nil,
		"hold: 0s\npublic_url: https://writ.example.com/\nnotify: [{desktop: true}, {slack: '%s/slack'}, {webhook: '%[1]s/hook', secret: whsec_a2V5}]", receiver.URL)))
	current := func() *config.Config { return settings }
	store := must(ledger.Open(filepath.Join(dir, "ledger.db"), "key"))
	defer store.Close()
	deliver := func(later time.Duration) {
		expand := func(t config.Template) (string, error) { return string(t), nil }
		(&notify.Courier{Ledger: store, Config: current, Expand: expand, Now: func() time.Time { return time.Now().Add(later) }}).Deliver()
	}
	e := engine.New(engine.Options{Ledger: store, Config: current})
	defer e.Close(context.Background())

	id := must(e.Claim(t.Context(), engine.Request{
		Principal: engine.Principal{Name: "agent", Role: record.Agent}, Server: "bank", Tool: "<!channel>\u202e", Key: "k", Arguments: []byte(`{"pin":"hunter2"}`),
	})).Action.ID
	deliver(0)
	must(e.Approve(engine.Review{By: engine.Principal{Name: "reviewer", Role: record.Reviewer}, Action: id}))
	down = false
	deliver(time.Minute)
	deliver(time.Hour)

	hook, link := strings.Join(got["/hook"], ""), "https://writ.example.com/actions/"+id
	if len(got["/hook"]) != 2 || !strings.Contains(hook, `"type":"pending"`) || !strings.Contains(hook, `"status":"approved"`) || !strings.Contains(hook, link) || strings.Contains(hook, "hunter2") {
		t.Errorf("the webhook got %q", got["/hook"])
	}
	for _, text := range []string{strings.Join(got["/slack"], ""), string(must(os.ReadFile(filepath.Join(dir, "desktop"))))} {
		if strings.Count(text, link) != 1 || !strings.Contains(text, "&lt;!channel&gt;") || strings.Contains(text, "\u202e") || strings.Contains(text, "hunter2") {
			t.Errorf("a person got %q", text)
		}
	}
}
