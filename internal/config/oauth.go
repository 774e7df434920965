package config

// OAuth describes the client that writ signs in as, for a server that does not register clients by itself.
type OAuth struct {
	ClientID     string   `yaml:"client_id"`
	ClientSecret Template `yaml:"client_secret"`
	Scopes       []string `yaml:"scopes"`
}
