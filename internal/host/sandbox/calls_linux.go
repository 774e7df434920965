package sandbox

import "golang.org/x/sys/unix"

// operation is what a system call does to a file, whichever of its forms is used.
type operation int

const (
	opOpen operation = iota
	opTruncate
	opChmod
	opMkdir
	opMknod
	opSymlink
	opLink
	opRename
	opRemove
)

// shape describes a system call. Its arguments are a letter each: d a folder's descriptor for the next path,
// p a path, t a symlink's text, f flags, m a mode or a length.
type shape struct {
	operation operation
	arguments string
	flags     int
}

var fileCalls = map[uint32]shape{
	unix.SYS_OPENAT:    {opOpen, "dpfm", 0},
	unix.SYS_TRUNCATE:  {opTruncate, "pm", 0},
	unix.SYS_FCHMOD:    {opChmod, "d", 0},
	unix.SYS_FCHMODAT:  {opChmod, "dp", 0},
	unix.SYS_FCHMODAT2: {opChmod, "dp", 0},
	unix.SYS_MKDIRAT:   {opMkdir, "dpm", 0},
	unix.SYS_MKNODAT:   {opMknod, "dpm", 0},
	unix.SYS_SYMLINKAT: {opSymlink, "tdp", 0},
	unix.SYS_LINKAT:    {opLink, "dpdpf", 0},
	unix.SYS_RENAMEAT:  {opRename, "dpdp", 0},
	unix.SYS_RENAMEAT2: {opRename, "dpdpf", 0},
	unix.SYS_UNLINKAT:  {opRemove, "dpf", 0},
}
