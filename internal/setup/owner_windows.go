package setup

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do: a new file inherits its folder's access list.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
