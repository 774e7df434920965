package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"slices"
)

// Enforcement is what the kernel agreed to enforce.
type Enforcement struct {
	Confined bool     `json:"confined"`
	Layers   []string `json:"layers"`
	// Weaker says, in sentences, what falls short of the full sandbox.
	Weaker []string `json:"weaker"`
	// Instance identifies the keeper.
	Instance string `json:"instance,omitempty"`
}

// Envelope is the capability envelope: what a command could do, what enforced that, and what was watched.
type Envelope struct {
	Executable string `json:"executable"`
	// Digest is the SHA-256 of the executable just before it ran, or nil if it could not be read.
	Digest   *string  `json:"executable_digest"`
	Readable []string `json:"readable_prefixes"`
	Hidden   []string `json:"hidden_prefixes"`
	Writable []string `json:"writable_prefixes"`
	// Private are the places where writes go to the sandbox's own copy.
	Private []string `json:"private_prefixes"`
	// Network is "none", "proxy" or "host".
	Network    string   `json:"network_mode"`
	Endpoints  []string `json:"network_endpoints"`
	Clock      string   `json:"clock_mode"`
	Randomness string   `json:"randomness_mode"`
	EnvKeys    []string `json:"environment_keys"`
	Secrets    []string `json:"secret_handles"`
	Limits     Limits   `json:"limits"`
	// TimeLimit is in seconds, and negative for none.
	TimeLimit   float64     `json:"time_limit"`
	Enforcement Enforcement `json:"enforcement"`
	Observed    []string    `json:"observed"`
	NotObserved []string    `json:"not_observed"`
	ReplayGrade string      `json:"replay_grade"`
}

// newEnvelope describes a command that nothing confines. Clock and randomness are the host's in the sandbox too,
// so a run can be read back and never reproduced.
func newEnvelope(executable, digest string, env []string, limits Limits) Envelope {
	e := Envelope{
		Executable: executable, Readable: []string{"/"}, Writable: []string{"/"}, Network: "host", Clock: "host", Randomness: "host",
		EnvKeys: envKeys(env), Limits: limits, TimeLimit: -1, ReplayGrade: "record_playback",
		Observed: []string{"exit status"}, NotObserved: []string{"reads", "programs that it started"},
	}
	if limits.Time > 0 {
		e.TimeLimit = limits.Time.Seconds()
	}
	if digest != "" {
		e.Digest = &digest
	}
	return e
}

func (e *Envelope) saw(what string, observed bool) {
	if observed {
		e.Observed = append(slices.Clip(e.Observed), what)
	} else {
		e.NotObserved = append(slices.Clip(e.NotObserved), what)
	}
}

// digestFile returns "" for what cannot be read.
func digestFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
