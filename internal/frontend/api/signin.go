package api

import (
	"context"
	"net/http"
)

// Invitation lets one browser into the console.
type Invitation struct {
	Code      string `json:"code" jsonschema:"open the console at /#CODE; it works once, within 10 minutes"`
	PublicURL string `json:"public_url"`
}

// Invite makes the code for a sign-in link.
var Invite = declare(route{"invite", "POST", "/v1/invitations", overseers, "Make a one-time link that signs the caller in to the console"},
	func(_ context.Context, c caller, _ None) (Invitation, error) {
		code, err := c.Engine.OfferSignIn(c.by)
		return Invitation{code, string(c.Config.Current().PublicURL)}, err
	})

// MountPublic serves a pattern to those who have no token yet.
func (s *Server) MountPublic(pattern string, handler http.HandlerFunc) {
	s.mux.Handle(pattern, handler)
}
