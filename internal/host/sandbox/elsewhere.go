//go:build !linux

package sandbox

import "runtime"

const fionread = 0x4004667f

// Main has nothing to do where there are no keepers.
func Main() {}

// Probe reports that nothing is confined.
func Probe(Policy) (Enforcement, error) {
	return Enforcement{Weaker: []string{"There is no sandbox on " + runtime.GOOS + ", so commands run unconfined."}}, nil
}

// StopAll has nothing to stop.
func StopAll(string) error { return nil }

func startConfined(Command, stdio) (running, error) { return nil, ErrUnavailable }

func defaultMemory() int64 { return -1 }
