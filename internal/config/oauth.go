package config

import "errors"

// OAuth adjusts `writ login`. Most servers need none of it.
type OAuth struct {
	// ClientID and ClientSecret are for a server that does not register clients by itself.
	ClientID     string   `yaml:"client_id"`
	ClientSecret Template `yaml:"client_secret"`
	// Scopes replace those that the server asks for.
	Scopes []string `yaml:"scopes"`
	// Port is that of the redirect, http://127.0.0.1:PORT/callback. By default any free one serves.
	Port uint16 `yaml:"port"`
}

func (o *OAuth) validate() error {
	if o.ClientSecret != "" && o.ClientID == "" {
		return errors.New("client_secret needs a client_id")
	}
	return nil
}
