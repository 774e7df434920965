package config

import (
	"regexp"
	"strings"
)

// Use is a value in the config that could be a credential.
type Use struct {
	// Label is what the config calls it: a header, a variable, a flag or a key.
	Label string
	// Variable is the name in ${env:NAME}. If it is empty, Literal is the value as it is written.
	Variable, Literal string
	// Remote says that it is part of a URL's query, which no child process has any business with.
	Remote bool
}

// labelBefore matches the end of "--token=", "?key=", "Authorization: Bearer " or "://user:".
var labelBefore = regexp.MustCompile(`(://[^/@]*:)$|([\w-]+)(?:=|: *)(?:\w+ )?$`)

// Uses lists the values that the config hands to its store and servers.
func (c *Config) Uses() []Use {
	uses := c.Store.uses("store")
	for _, channel := range c.Notify {
		uses = append(uses, (channel.Slack + channel.Secret).uses("secret")...)
	}
	for _, server := range c.Servers {
		uses = append(uses, server.URL.uses("url")...)
		flag := ""
		for _, word := range server.Command {
			uses, flag = append(uses, word.uses(flag)...), ""
			if strings.HasPrefix(string(word), "-") && !strings.Contains(string(word), "=") {
				flag = string(word)
			}
		}
		for _, values := range []map[string]Template{server.Env, server.Headers} {
			for name, value := range values {
				uses = append(uses, value.uses(name)...)
			}
		}
		if server.OAuth != nil {
			uses = append(uses, server.OAuth.ClientSecret.uses("client_secret")...)
		}
	}
	return uses
}

func (t Template) uses(label string) (uses []Use) {
	text := string(t)
	places := placeholder.FindAllStringSubmatchIndex(text, -1)
	if places == nil && text != "" {
		return []Use{{Label: label, Literal: text}}
	}
	for _, at := range places {
		if text[at[2]:at[3]] != "env" {
			continue
		}
		use := Use{Label: label, Variable: text[at[4]:at[5]], Remote: label == "url" && strings.Contains(text[:at[0]], "?")}
		if match := labelBefore.FindStringSubmatch(placeholder.ReplaceAllString(text[:at[0]], "x")); match != nil && match[1] == "" {
			use.Label = match[2]
		} else if match != nil && strings.HasPrefix(text[at[1]:], "@") {
			use.Label = "password"
		}
		uses = append(uses, use)
	}
	return uses
}
