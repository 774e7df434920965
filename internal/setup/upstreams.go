package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"writ/internal/config"
	"writ/internal/host/secret"
)

// upstreams is writ's own side of HTTP servers: their entries in its config, and their credentials in its vault.
type upstreams struct {
	file   *file
	vault  *secret.Vault
	memory *memory
	// before is the vault's secrets as they were read, and after as they should become.
	before, after map[string]string
	// err is why they cannot be used. Stdio servers do without them.
	err error
}

func openUpstreams(options Options, m *memory) *upstreams {
	u := &upstreams{vault: secret.NewVault(options.Home, options.Key), memory: m}
	if u.file, u.err = readFile(options.ConfigFile); u.err != nil {
		u.err = fmt.Errorf("%s: %w", options.ConfigFile, u.err)
	} else if contents, err := u.vault.Read(); err != nil {
		u.err = err
	} else {
		u.before, u.after = contents.Secrets, maps.Clone(contents.Secrets)
	}
	return u
}

func (u *upstreams) parse(text string) (*config.Config, error) {
	if u.err != nil {
		return nil, u.err
	}
	return config.Parse(u.file.path, []byte(text))
}

// choose describes a server under the first name that is free, or that already stands for the same server.
func (u *upstreams) choose(base string, describe func(name string) *remote) (*remote, error) {
	c, err := u.parse(u.file.text)
	if err != nil {
		return nil, err
	}
	for name, n := base, 2; ; name, n = fmt.Sprint(base, "-", n), n+1 {
		r := describe(name)
		free := !c.Server(name).Reachable() || r.is(c.Server(name))
		for name, value := range r.secrets {
			free = free && (u.after[name] == "" || u.after[name] == value)
		}
		if free {
			return r, nil
		}
		if n > maxServers {
			return nil, errors.New("no name is free for it in writ's config")
		}
	}
}

func (r *remote) is(s *config.Server) bool {
	return r.URL == string(s.URL) && maps.EqualFunc(r.Headers, s.Headers, func(a string, b config.Template) bool { return a == string(b) })
}

// add puts a server in the config, unless it is there, and returns what a person should know of that.
func (u *upstreams) add(r *remote) (notes []string, err error) {
	c, err := u.parse(u.file.text)
	if err != nil {
		return nil, err
	}
	if r.is(c.Server(r.name)) {
		maps.Copy(u.after, r.secrets)
		return []string{fmt.Sprintf("uses servers.%s in %s", r.name, u.file.path)}, nil
	}
	if u.file.readOnly() {
		return nil, fmt.Errorf("%s is read-only", u.file.path)
	}
	text, inserted, err := withServer(u.file.text, r)
	if err == nil {
		_, err = u.parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be added to writ's config: %w", err)
	}
	added := addition{Config: u.file.path, Text: inserted, Secrets: map[string]string{}, Whole: c.Servers[r.name] == nil}
	for name, value := range r.secrets {
		if u.after[name] == "" {
			u.after[name], added.Secrets[name] = value, value
		}
	}
	u.file.text, u.memory.Added[r.name] = text, added
	notes = append([]string{"adds to " + u.file.path + ":"}, strings.Split(strings.TrimRight(strings.ReplaceAll(inserted, "\r", ""), "\n"), "\n")...)
	if len(r.secrets) > 0 {
		notes = append(notes, "moves its credentials into writ's encrypted secrets")
	}
	return notes, nil
}

// dropUnused takes out the entries that init added and no agent uses any more, unless the user has edited them.
func (u *upstreams) dropUnused() (steps []Step) {
	for _, name := range slices.Sorted(maps.Keys(u.memory.Added)) {
		added := u.memory.Added[name]
		if u.memory.find(func(w *wrapping) bool { return w.Upstream == name }) != nil {
			continue
		}
		step := Step{Place: "writ: " + added.Config, Server: name, Outcome: Left, Detail: "it has been edited, so it stays with its secrets"}
		if text, ok := withoutServer(u.file.text, name, added); ok && u.err == nil && !u.file.readOnly() {
			u.file.text, step.Outcome, step.Detail = text, Changed, "removed"
			maps.DeleteFunc(u.after, func(name, value string) bool {
				return added.Secrets[name] == value && !strings.Contains(text, "${secret:"+name+"}")
			})
		}
		delete(u.memory.Added, name)
		steps = append(steps, step)
	}
	return steps
}

func (u *upstreams) storeSecrets(ctx context.Context) error {
	if maps.Equal(u.before, u.after) {
		return nil
	}
	return u.vault.Update(ctx, func(contents *secret.Contents) error {
		if !maps.Equal(contents.Secrets, u.before) {
			return errors.New("writ's secrets changed meanwhile; run this again")
		}
		contents.Secrets = u.after
		return nil
	})
}
