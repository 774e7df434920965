package engine

import (
	"errors"
	"fmt"

	"writ/internal/ledger"
)

// The kinds of error that frontends tell apart, with errors.Is. Any other error is an outage.
var (
	ErrInvalid      = errors.New("invalid request")
	ErrUnauthorised = errors.New("not signed in")
	ErrForbidden    = errors.New("forbidden")
	ErrNotFound     = ledger.ErrNotFound
	ErrConflict     = errors.New("conflict")
)

type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

// Errorf returns an error of one of the kinds, which reads as the message alone.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Sprintf(format, args...)}
}
