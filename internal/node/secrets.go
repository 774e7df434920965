package node

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"writ/internal/config"
	"writ/internal/host/secret"
)

// maxRetired is how many values are still scrubbed after they left the vault. Tokens are replaced every hour or so.
const maxRetired = 64

// Variables that lead to writ or, with a store configured, into PostgreSQL.
var (
	ownVariables   = []string{"WRIT_TOKEN", "WRIT_URL", "WRIT_KEY_FILE"}
	storeVariables = []string{"PGPASSWORD", "PGPASSFILE", "PGSERVICEFILE", "PGSSLKEY", "PGSSLPASSWORD"}
)

// secrets is what a node knows must not be shown.
type secrets struct {
	Vault *secret.Vault

	known    atomic.Pointer[knowledge]
	learning sync.Mutex
}

// knowledge is never modified. Its maps go from a value to its name.
type knowledge struct {
	config *config.Config
	stored *secret.Contents
	// kept are the values that a server may hold for as long as this node lives.
	kept    map[string]string
	retired []retiree
	// withheld names the variables that children do not inherit, in upper case.
	withheld map[string]bool
	scrubber *secret.Scrubber
}

type retiree struct{ value, name string }

func (n *Node) openSecrets() error {
	n.Vault = secret.NewVault(n.Home, n.Key)
	n.known.Store(&knowledge{stored: new(secret.Contents), kept: map[string]string{}, withheld: map[string]bool{}})
	_, err := n.learn(n.Config.Current())
	return err
}

// Expand fills in a template's placeholders. Whatever secret it returns, Scrub knows from then on.
func (n *Node) Expand(t config.Template) (string, error) {
	return t.Expand(func(kind, name string) (string, error) {
		known, err := n.learn(n.Config.Current())
		if kind == "env" {
			if value, set := os.LookupEnv(name); set {
				return value, nil
			}
			return "", fmt.Errorf("${env:%s} is not set", name)
		}
		value, set := known.stored.Secrets[name]
		if err == nil && !set {
			err = fmt.Errorf("${secret:%s} is not set; run `writ secret set %[1]s`", name)
		}
		return value, err
	})
}

// Scrub removes the values of secrets from JSON or text. It returns the same slice if there are none.
func (n *Node) Scrub(text []byte) []byte {
	if len(text) < secret.MinLength {
		return text
	}
	known, _ := n.learn(nil) // a vault that cannot be read hands out nothing new
	return known.scrubber.Scrub(text)
}

// ChildEnv returns the environment for a server's process: writ's own, less writ's credentials and those that
// the config uses. A server gets its own through `env:`.
func (n *Node) ChildEnv() []string {
	known, _ := n.learn(n.Config.Current()) // the config is learnt even if the vault cannot be read
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return known.withheld[strings.ToUpper(name)]
	})
}

// learn brings what is known up to date with the vault and, unless it is nil, with a config.
func (n *Node) learn(c *config.Config) (*knowledge, error) {
	stored, err := n.Vault.Read()
	if last := n.known.Load(); cmp.Or(stored, last.stored) == last.stored && cmp.Or(c, last.config) == last.config {
		return last, err
	}
	n.learning.Lock()
	defer n.learning.Unlock()
	stored, err = n.Vault.Read()
	last := n.known.Load()
	next := &knowledge{config: cmp.Or(c, last.config), stored: cmp.Or(stored, last.stored), kept: maps.Clone(last.kept), withheld: maps.Clone(last.withheld)}
	if next.config != last.config {
		next.readConfig()
	}
	for _, name := range slices.Sorted(maps.Keys(next.stored.Secrets)) {
		next.keep(name, next.stored.Secrets[name], true)
	}
	values := tokensOf(next.stored)
	next.retired = slices.Clone(last.retired)
	for value, name := range tokensOf(last.stored) {
		if values[value] == "" {
			next.retired = append(next.retired, retiree{value, name})
		}
	}
	next.retired = next.retired[max(0, len(next.retired)-maxRetired):]
	for _, old := range next.retired {
		values[old.value] = old.name
	}
	maps.Copy(values, next.kept)
	next.scrubber = secret.NewScrubber(values)
	n.known.Store(next)
	return next, err
}

func tokensOf(stored *secret.Contents) map[string]string {
	tokens := map[string]string{}
	for server, login := range stored.Logins {
		for _, value := range []string{login.AccessToken, login.RefreshToken, login.ClientSecret} {
			tokens[value] = server + "-login"
		}
	}
	return tokens
}

// keep notes the credentials inside a value and, if it is one itself, the whole. It reports whether there were any.
func (k *knowledge) keep(name, value string, whole bool) bool {
	credentials := secret.Within(value)
	if whole {
		credentials = append(credentials, value)
	}
	for _, credential := range credentials {
		// Nodes must agree on the name of a value that has several, whatever order they meet them in.
		k.kept[credential] = min(name, cmp.Or(k.kept[credential], name))
	}
	return len(credentials) > 0
}

func (k *knowledge) readConfig() {
	own := ownVariables
	if k.config.Store != "" {
		own = slices.Concat(own, storeVariables)
	}
	for _, name := range own {
		k.withheld[name] = true
		if value := os.Getenv(name); value != "" {
			k.keep(name, value, secret.NamesCredential(name) && secret.IsCredential(value, name))
		}
	}
	for _, use := range k.config.Uses() {
		if use.Variable == "" {
			k.keep("config", use.Literal, secret.NamesCredential(use.Label) && !strings.HasPrefix(use.Literal, "-") && secret.IsCredential(use.Literal, use.Label))
			continue
		}
		value := os.Getenv(use.Variable)
		found := k.keep(use.Variable, value, secret.IsCredential(value, use.Variable, use.Label))
		if found || use.Remote || use.Label == "store" && strings.Contains(value, "://") || secret.NamesCredential(use.Variable) || secret.NamesCredential(use.Label) {
			k.withheld[strings.ToUpper(use.Variable)] = true
		}
	}
}
