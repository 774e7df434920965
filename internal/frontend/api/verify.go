package api

import (
	"context"

	"writ/internal/audit"
)

// Verification is what a check of the whole ledger found.
type Verification struct {
	Entries  int      `json:"entries"`
	Actions  int      `json:"actions"`
	Sessions int      `json:"sessions"`
	Faults   []string `json:"faults"`
}

// Verify checks the ledger.
var Verify = declare(route{"verify", "GET", "/v1/verify", overseers, "Check every record in the ledger"},
	func(_ context.Context, c caller, _ None) (Verification, error) {
		report, err := audit.Verify(c.Ledger)
		return Verification{report.Entries, report.Actions, report.Sessions, report.Faults}, err
	})
