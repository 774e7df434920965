package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

// canFlushAll says that one call flushes a whole file system, which beats flushing many files one by one.
const canFlushAll = true

func flushAll(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}
