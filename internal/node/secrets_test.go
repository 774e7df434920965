package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"writ/internal/config"
	"writ/internal/host/secret"
)

// nodeWithSecrets is a node with no ledger.
func nodeWithSecrets(t *testing.T, home, text string) *Node {
	t.Helper()
	path := filepath.Join(t.TempDir(), "writ.yaml")
	err := os.WriteFile(path, []byte(text), 0o600)
	n := &Node{Home: home}
	if err == nil {
		n.Config, err = config.OpenFile(path, false)
	}
	if err == nil {
		n.Key, err = secret.OpenKey(filepath.Join(home, "master.key"))
	}
	if err == nil {
		err = n.openSecrets()
	}
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestOnlyCredentialsAreScrubbedAndWithheld(t *testing.T) {
	credentials := map[string]string{
		"BANK": "plain-words-only", "GITHUB_TOKEN": "another-plain-one", "Q": "in-the-query", "FLAG": "after-the-flag",
		"DB_PW": "in-the-userinfo", "OPAQUE": "xq81Lm02Pz77aaB3c9Dk41", "WRIT_TOKEN": "writs-own-token", "PGPASSWORD": "of-the-store",
	}
	harmless := map[string]string{
		"FOLDER": "/srv/notes-of-2024", "PROJECT": "my-project-2024-notes", "TEAM": "platform-team", "API_PORT": "12345678",
		"ACCOUNT_ID": "0a1b2c3d4e5f60718293a4b5", "AUTH_MODE": "client-credentials", "KEYBOARD": "us-international",
	}
	for _, set := range []map[string]string{credentials, harmless, {"DSN": "postgres://app:p%40ssword1@db/shop"}} {
		for name, value := range set {
			t.Setenv(name, value)
		}
	}
	n := nodeWithSecrets(t, t.TempDir(), `
store: ${env:STORE}
servers:
  bank:
    url: https://bank.example.com:${env:API_PORT}/mcp/${env:TEAM}?k=${env:K1}&api_key=${env:Q}
    headers: {Authorization: "Bearer ${env:BANK}", X-Account: "${env:ACCOUNT_ID}", X-Api-Key: written-in-place}
  files:
    command: [server, "${env:FOLDER}", --token, "${env:FLAG}", "${env:PROJECT}", "${env:DSN}", "mysql://app:${env:DB_PW}@db", --no-auth, --read-only]
    env: {GH: "${env:GITHUB_TOKEN}", X: "${env:OPAQUE}", M: "${env:AUTH_MODE}", K: "${env:KEYBOARD}"}
`)
	for name, value := range harmless {
		if got := n.Scrub([]byte(value)); string(got) != value || !slices.Contains(n.ChildEnv(), name+"="+value) {
			t.Errorf("%s was taken for a credential: %s", name, got)
		}
	}
	if t.Setenv("K1", "short"); slices.Contains(n.ChildEnv(), "K1=short") {
		t.Error("a variable in a URL's query is inherited")
	}
	credentials["DSN"], credentials["LITERAL"] = "p@ssword1", "written-in-place"
	for name, value := range credentials {
		inherited := slices.ContainsFunc(n.ChildEnv(), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if got := n.Scrub([]byte(value)); string(got) == value || inherited {
			t.Errorf("%s: scrubbed to %s, inherited %t", name, got, inherited)
		}
	}
}

func TestSecretsSetElsewhereAreSeenAndOldOnesStayScrubbed(t *testing.T) {
	home := t.TempDir()
	n := nodeWithSecrets(t, home, "")
	if _, err := n.Expand("${secret:s0}"); err == nil || !strings.Contains(err.Error(), "writ secret set s0") {
		t.Fatalf("a missing secret gave %v", err)
	}
	for _, version := range []string{"old", "new"} {
		var writers sync.WaitGroup
		for i := range 8 {
			writers.Go(func() {
				if err := secret.NewVault(home, n.Key).Update(t.Context(), func(c *secret.Contents) error {
					c.Secrets[fmt.Sprint("s", i)] = fmt.Sprint("Bearer ", version, "-value-", i)
					return nil
				}); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		for i := range 8 {
			if got, err := n.Expand(config.Template(fmt.Sprintf("${secret:s%d}", i))); got != fmt.Sprint("Bearer ", version, "-value-", i) {
				t.Fatalf("s%d is %q, %v", i, got, err)
			}
		}
	}
	if err := os.WriteFile(filepath.Join(home, "secrets.age"), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := string(n.Scrub([]byte("old-value-1 new-value-2"))); got != "[secret:s1] [secret:s2]" {
		t.Errorf("scrubbed to %s", got)
	}
	if _, err := n.Expand("${secret:s0}"); err == nil {
		t.Error("a damaged vault gave a value")
	}
}
