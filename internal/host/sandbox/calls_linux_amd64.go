package sandbox

import (
	"maps"

	"golang.org/x/sys/unix"
)

// The forms that newer architectures have left out.
func init() {
	maps.Copy(fileCalls, map[uint32]shape{
		unix.SYS_OPEN:    {opOpen, "pfm", 0},
		unix.SYS_CREAT:   {opOpen, "pm", unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC},
		unix.SYS_CHMOD:   {opChmod, "p", 0},
		unix.SYS_MKDIR:   {opMkdir, "pm", 0},
		unix.SYS_MKNOD:   {opMknod, "pm", 0},
		unix.SYS_SYMLINK: {opSymlink, "tp", 0},
		unix.SYS_LINK:    {opLink, "pp", 0},
		unix.SYS_RENAME:  {opRename, "pp", 0},
		unix.SYS_UNLINK:  {opRemove, "p", 0},
		unix.SYS_RMDIR:   {opRemove, "p", unix.AT_REMOVEDIR},
	})
}
