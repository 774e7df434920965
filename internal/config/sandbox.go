package config

// ExecTool is the name under which rules see commands.
const ExecTool = "exec"

// Exec configures `writ exec` and hooked shells.
type Exec struct {
	Sandbox Sandbox `yaml:"sandbox"`
}

// Sandbox says what a confined process may write and reach.
type Sandbox struct {
	Write   []string `yaml:"write"`
	Network []string `yaml:"network"`
}
