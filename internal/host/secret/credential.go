package secret

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// minGuessed is the length under which a value is not taken for a credential on the strength of a name.
// Shorter ones are words like "true" and "oauth2".
const minGuessed = 8

var (
	credentialName = lazily(`(?i)(token|secret|passw(or)?d|passphrase|credentials?|authorization|cookie|signature|(api|access|private|secret|account)key|(^|[^a-z])(key|pat|pass|auth|bearer|sig|jwt))([^a-z]|$)`)
	harmlessName   = lazily(`(?i)(^|[^a-z])(file|path|dir|folder|home|root|url|uri|endpoint|host|domain|id|name|user|username|email|type|mode|method|provider|header|prefix|scopes?|region|sha|commit|version)$`)

	// named matches `name=value` in a query or a connection string, and `"name": "value"` in JSON.
	named    = lazily(`([\w.-]+)=([^&;\s"']+)|"([\w.-]+)"\s*:\s*"([^"\\]+)"`)
	password = lazily(`://([^/:@\s]*):([^/\s]+)@`)
	scheme   = lazily(`^(?i:(bearer|basic|token|bot|apikey)) +(\S+)$`)
	keyLine  = lazily(`[A-Za-z0-9+/]{64,}`)
	longRun  = lazily(`[A-Za-z0-9]{20,}`)
)

// lazily keeps compiling out of the start of every command.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// NamesCredential reports whether a variable, header or flag is called as credentials are.
func NamesCredential(name string) bool {
	return credentialName().MatchString(name) && !harmlessName().MatchString(name)
}

// IsCredential judges a value that nobody declared a secret, by the names that it goes under and by its look.
func IsCredential(value string, names ...string) bool {
	if _, err := os.Stat(value); err == nil && filepath.IsAbs(value) || len(value) < minGuessed {
		return false
	}
	if slices.ContainsFunc(names, NamesCredential) {
		return true
	}
	return !slices.ContainsFunc(names, harmlessName().MatchString) && !filepath.IsAbs(value) &&
		slices.ContainsFunc(longRun().FindAllString(value, -1), looksRandom)
}

func looksRandom(run string) bool {
	return strings.ContainsAny(run, "0123456789") && strings.Trim(run, "0123456789") != ""
}

// Within returns the credentials inside a value, which a server could show without the rest: the token after
// "Bearer", the password in a URL, the fields of a connection string or of JSON, the lines of a private key.
func Within(value string) (parts []string) {
	add := func(part string) {
		decoded, _ := url.PathUnescape(part)
		for _, spelling := range []string{part, decoded} {
			if len(spelling) >= minGuessed {
				parts = append(parts, spelling)
			}
		}
	}
	if match := scheme().FindStringSubmatch(value); match != nil {
		add(match[2])
		if pair, err := base64.StdEncoding.DecodeString(match[2]); err == nil && strings.EqualFold(match[1], "basic") {
			_, word, _ := strings.Cut(string(pair), ":")
			add(word)
		}
	}
	// The password in postgres:postgres@ is no secret, and it is a word that results are full of.
	if match := password().FindStringSubmatch(value); match != nil && match[2] != match[1] {
		add(match[2])
	}
	for _, match := range named().FindAllStringSubmatch(value, -1) {
		if part := match[2] + match[4]; NamesCredential(match[1]+match[3]) && IsCredential(part, match[1]+match[3]) {
			add(part)
		}
	}
	if strings.Contains(value, "PRIVATE KEY-----") {
		parts = append(parts, keyLine().FindAllString(strings.ReplaceAll(value, `\n`, "\n"), -1)...)
	}
	return parts
}
