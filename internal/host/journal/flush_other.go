//go:build !linux && unix

package journal

import "golang.org/x/sys/unix"

const canFlushAll = true

func flushAll(string) error { return unix.Sync() }
