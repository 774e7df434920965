package record

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The kinds of Setting.
const (
	KindConfig   = "config"   // name: the file; value: its version
	KindDegraded = "degraded" // name: a Scope; value: a Stop
	KindGrant    = "grant"    // name: the grant's id; value: a Grant
	KindHalt     = "halt"     // name: a Scope; value: a Stop
	KindPin      = "pin"      // name: the target; value: Pins
	KindRevoked  = "revoked"  // name: an action whose approval was withdrawn; value: true if it was in flight
	KindToken    = "token"    // name: the token's id; value: a Token
)

// Role is what a principal may do.
type Role string

// The roles.
const (
	Agent    Role = "agent"
	Reviewer Role = "reviewer"
	Auditor  Role = "auditor"
	Admin    Role = "admin"
)

// Token is a bearer credential, stored as a digest.
type Token struct {
	Created time.Time  `json:"created"`
	Digest  Digest     `json:"digest"`
	Expires *time.Time `json:"expires"`
	ID      string     `json:"id"`
	Name    string     `json:"name"`
	// Parent is the id of the token that delegated this one.
	Parent Nullable `json:"parent"`
	Role   Role     `json:"role"`
	// Tools are globs over SERVER.TOOL. None means no ceiling of its own.
	Tools []string `json:"tools"`
}

// Scope is what a halt or degraded mode covers. The zero Scope covers everything.
type Scope struct {
	Principal string `json:"principal,omitzero"`
	Session   string `json:"session,omitzero"`
}

// Contains reports whether all of the other scope lies within this one.
func (s Scope) Contains(other Scope) bool {
	return (s.Principal == "" || s.Principal == other.Principal) && (s.Session == "" || s.Session == other.Session)
}

// Stop is a halt, or a spell of degraded mode.
type Stop struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Scope  Scope     `json:"scope"`
	Since  time.Time `json:"since"`
}

// Pins are the tool definitions that writ trusts at one target.
type Pins struct {
	// Dir is where the server's command ran, so that another node can start the same target.
	Dir    string         `json:"dir,omitzero"`
	Server string         `json:"server"`
	Tools  map[string]Pin `json:"tools"`
}

// Pin is one tool's trusted definition, and any other that its server has offered since.
// Both are the digests of documents.
type Pin struct {
	Definition  Digest `json:"definition"`
	Offered     Digest `json:"offered"`
	Quarantined bool   `json:"quarantined"`
	Revision    int    `json:"revision"`
	// Unvouched marks a definition that an agent registered: its annotations count for nothing.
	Unvouched bool `json:"unvouched"`
}

// Standing is how the definition that a server offers compares with its pin.
type Standing string

// The standings.
const (
	Pinned      Standing = "pinned"
	NewTool     Standing = "new"
	Changed     Standing = "changed"
	Quarantined Standing = "quarantined"
)

// Standing judges an offered definition.
func (p Pin) Standing(offered Digest) Standing {
	switch {
	case p.Quarantined:
		return Quarantined
	case p.Definition == "":
		return NewTool
	case p.Definition != offered:
		return Changed
	}
	return Pinned
}

// Documents are texts that many entries name, stored once under the digest that names them:
// manifests, tool definitions and policies.
type Documents map[Digest]jsontext.Value
