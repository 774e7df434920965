package setup

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"writ/internal/host/secret"
	"writ/internal/setup/document"
)

// remoteKeys are the keys of an HTTP server's entry that move to writ's config.
var remoteKeys = []string{"url", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var"}

var (
	signInKey    = regexp.MustCompile(`(?i)auth|helper|scopes|bearer|audience|serviceaccount`)
	bearerScheme = regexp.MustCompile(`^(?i:bearer|basic|token) +`)
)

// remote is an HTTP server as writ's config will describe it.
type remote struct {
	URL     string
	Headers map[string]string

	name    string
	agent   *agent
	secrets map[string]string
	// entry is the agent's new entry.
	entry document.Object
}

func addressOf(entry document.Object) string {
	if address, _ := entry["httpUrl"].(string); address != "" {
		return address
	}
	address, _ := entry["url"].(string)
	return address
}

func (p *Plan) wrapRemote(t *table, server string, entry document.Object) (Step, error) {
	if err := checkRemote(entry); err != nil {
		return Step{}, err
	}
	r, err := p.upstreams.choose(writName(server), func(name string) *remote { return describe(name, t.agent, entry, p.throughWrit(entry)) })
	if err != nil {
		return Step{}, err
	}
	text, err := t.with(server, r.entry)
	if err != nil {
		return Step{}, err
	}
	notes, err := p.upstreams.add(r)
	if err != nil {
		return Step{}, err
	}
	p.commit(t, server, entry, r.entry, text, r.name)
	if r.name != writName(server) {
		notes = append(notes, fmt.Sprintf("rules must call it %s: the name %s is taken", r.name, writName(server)))
	}
	if len(r.Headers) == 0 && len(r.secrets) == 0 {
		notes = append(notes, "if it needs a sign-in, run `writ login "+r.name+"`: the agent's own does not carry over")
	}
	return Step{Detail: "HTTP -> writ mcp " + r.name, Notes: notes}, nil
}

func checkRemote(entry document.Object) error {
	kind, typed := entry["type"].(string)
	address, _, _ := strings.Cut(addressOf(entry), "?")
	switch {
	case kind == "sse", !typed && entry["httpUrl"] == nil && strings.HasSuffix(strings.TrimSuffix(address, "/"), "/sse"):
		return errors.New("it uses the old SSE transport, which writ does not speak")
	case typed && kind != "http" && !strings.HasPrefix(kind, "streamable"):
		return fmt.Errorf("writ does not speak its transport, %q", kind)
	}
	for _, key := range sortedKeys(entry) {
		if signInKey.MatchString(key) && !slices.Contains(remoteKeys, key) {
			return fmt.Errorf("the agent signs in to it by means of %q; describe it under `servers:` in writ's config by hand", key)
		}
		for name, value := range document.At(entry, key) {
			if _, ok := value.(string); !ok && slices.Contains(remoteKeys, key) {
				return fmt.Errorf("its header %q is not a string", name)
			}
		}
	}
	return nil
}

// describe splits an entry into what goes in writ's config, what goes in its vault and what stays with the agent.
func describe(name string, a *agent, entry, wanted document.Object) *remote {
	r := &remote{name: name, agent: a, Headers: map[string]string{}, secrets: map[string]string{}, entry: wanted}
	maps.DeleteFunc(wanted, func(key string, _ any) bool { return slices.Contains(remoteKeys, key) })
	wanted["args"] = []any{"mcp", name}
	if wanted["type"] != nil {
		wanted["type"] = "stdio"
	}
	address := addressOf(entry)
	r.URL = r.template("url", "", address, holdsCredential(address))
	for _, key := range []string{"headers", "http_headers"} {
		headers := document.At(entry, key)
		for _, header := range sortedKeys(headers) {
			text := headers[header].(string)
			hidden := secret.NamesCredential(header) || secret.IsCredential(text, header) || len(secret.Within(text)) > 0
			r.Headers[header] = r.template(header, bearerScheme.FindString(text), text, hidden)
		}
	}
	fromEnv := document.At(entry, "env_http_headers")
	for _, header := range sortedKeys(fromEnv) {
		r.Headers[header] = r.forward(fromEnv[header].(string))
	}
	if variable, _ := entry["bearer_token_env_var"].(string); variable != "" {
		r.Headers["Authorization"] = "Bearer " + r.forward(variable)
	}
	return r
}

func holdsCredential(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false // the config refuses it
	}
	// Some servers give each user a path with a token or a UUID in it.
	rest := strings.TrimLeft(strings.ReplaceAll(u.RequestURI(), "-", ""), "/")
	return u.User != nil || len(secret.Within(address)) > 0 || secret.IsCredential(rest)
}

// template returns what stands for a value in writ's config.
func (r *remote) template(label, scheme, value string, hidden bool) string {
	name := writName(r.name + "-" + strings.ToLower(label))
	rest := value[len(scheme):]
	expands := r.agent.variable != "" && strings.Contains(value, r.agent.variable)
	switch {
	case expands, strings.Contains(value, "${"), hidden && len(rest) < secret.MinLength:
		// Only the agent knows what its references stand for, so it goes on filling them in.
		variable := "MCP_" + strings.ToUpper(notInVariable.ReplaceAllString(r.name+"_"+label, "_"))
		setEnv(r.entry, variable, value)
		return "${env:" + variable + "}"
	case hidden:
		for r.secrets[name] != "" { // two long labels can be cut to one name
			name += "_"
		}
		r.secrets[name] = rest
		return scheme + "${secret:" + name + "}"
	}
	return value
}

var notInVariable = regexp.MustCompile(`[^A-Za-z0-9]`)

// forward has Codex pass one of its own variables on to writ.
func (r *remote) forward(variable string) string {
	forwarded, _ := r.entry["env_vars"].([]any)
	r.entry["env_vars"] = append(slices.Clip(forwarded), variable)
	return "${env:" + variable + "}"
}
