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

// change is a decoded system call. Its last place is the one that it makes or alters.
type change struct {
	*notice
	operation operation
	places    []place
	linkText  string
	flags     int
	number    uint64
}

func (c *change) target() place { return c.places[len(c.places)-1] }

func (c *change) decode() (err error) {
	shape := fileCalls[c.call]
	c.operation, c.flags = shape.operation, shape.flags
	var paths []string
	dir := int32(unix.AT_FDCWD)
	for i, letter := range shape.arguments {
		var path string
		switch argument := c.arguments[i]; letter {
		case 'd':
			if dir = int32(argument); shape.arguments == "d" {
				path, err = c.absolute(dir, "")
				paths = append(paths, path)
			}
		case 'p':
			if path, err = c.text(argument); err != nil || path == "" {
				return errPass
			}
			path, err = c.absolute(dir, path)
			paths = append(paths, path)
		case 't':
			c.linkText, err = c.text(argument)
		case 'f':
			c.flags = int(int32(argument))
		case 'm':
			c.number = argument
		}
		if err != nil {
			return err
		}
	}
	for i, path := range paths {
		p, err := c.locate(path, i == 0 && c.follows())
		if err != nil {
			return err
		}
		c.places = append(c.places, p)
	}
	return nil
}

func (c *change) follows() bool {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	return c.operation == opTruncate || c.operation == opChmod || c.operation == opLink && c.flags&unix.AT_SYMLINK_FOLLOW != 0 ||
		c.operation == opOpen && c.flags&unix.O_NOFOLLOW == 0 && c.flags&exclusive != exclusive
}
