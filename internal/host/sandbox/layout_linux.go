package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// layout is what a keeper's commands see of the machine. Its paths hold no symlinks, but for those in Hide.
type layout struct {
	// Area is the folder that holds the lasting scratch areas and caches.
	Area, Home                string
	Write, Read, Hide, Caches []string
	Without                   layer
}

// layer is a part of the sandbox that a machine may lack, or that a test may take away to see what it is for.
type layer int

const (
	namespaces layer = 1 << iota
	landlock
	syscallFilter
	guarding
)

var withheld layer

func (l *layout) has(part layer) bool { return l.Without&part == 0 }

// scratch are the folders that a sandbox has its own of, and covered all that it sees nothing of the host's in.
var (
	scratch = []string{"/tmp", "/var/tmp"}
	covered = append([]string{"/run"}, scratch...)
)

// cache is a folder that a tool fills by itself: where the variable says, else in the home folder. If it does not
// exist there is nowhere to mount a private copy, and a movable one is pointed elsewhere.
type cache struct {
	variable, inHome string
	movable          bool
}

var caches = []cache{
	{"XDG_CACHE_HOME", ".cache", true}, {"npm_config_cache", ".npm", true}, {"GOPATH", "go", true},
	{"GOCACHE", "", true}, {"GOMODCACHE", "", true}, {"CARGO_HOME", ".cargo", false}, {"GRADLE_USER_HOME", ".gradle", true},
	{"PIP_CACHE_DIR", "", true}, {"UV_CACHE_DIR", "", true},
	{"", ".m2", false}, {"", ".yarn", false}, {"", ".bun/install", false}, {"", ".local/share/pnpm", false}, {"", ".nuget", false},
}

func (c cache) path(env []string) string {
	path := lookup(env, c.variable)
	if path == "" && c.inHome != "" {
		path = filepath.Join(lookup(env, "HOME"), c.inHome)
	}
	if c.variable == "GOPATH" && path != "" { // the rest of it holds people's own code
		path = filepath.Join(strings.Split(path, ":")[0], "pkg")
	}
	return path
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// newLayout resolves a policy. needed are further paths that must stay visible.
func newLayout(p Policy, env []string, needed ...string) (*layout, error) {
	if !filepath.IsAbs(p.State) {
		return nil, fmt.Errorf("the sandbox's state folder %q is not an absolute path", p.State)
	}
	home := cmp.Or(lookup(env, "HOME"), os.Getenv("HOME"), "/")
	l := &layout{Home: resolved(home), Write: Writable(p.Write), Without: withheld}
	l.Area = filepath.Join(resolved(p.State), fingerprint(p.Name, l.Write))
	for _, path := range append([]string{p.State}, p.Hide...) {
		l.Hide = append(l.Hide, resolved(path))
	}
	l.Hide = outermost(append(l.Hide, credentialStores(l.Home, lookup(env, "XDG_CONFIG_HOME"))...))
	for _, dir := range l.Write {
		switch {
		case !filepath.IsAbs(dir) || !isDir(dir):
			return nil, fmt.Errorf("cannot let a command write to %s: it is not the absolute path of a folder", dir)
		case withinAny(dir, l.Hide):
			return nil, fmt.Errorf("cannot let a command write to %s: the sandbox hides it", dir)
		case holdsAny(dir, []string{"/run"}) || withinAny(dir, []string{"/proc", "/sys", "/dev"}):
			return nil, fmt.Errorf("cannot let a command write to %s: it belongs to the system", dir)
		}
	}
	for _, c := range caches {
		if path := c.path(env); filepath.IsAbs(path) && isDir(path) {
			if path = resolved(path); !withinAny(path, l.Write) && !withinAny(path, l.Hide) && !holdsAny(path, covered) {
				l.Caches = append(l.Caches, path)
			}
		}
	}
	l.Caches = outermost(l.Caches)
	l.keepVisible(slices.Concat(p.Read, needed, []string{home}, installations(lookup(env, "PATH"))))
	return l, nil
}

func (l *layout) keepVisible(paths []string) {
	for _, path := range paths {
		if !withinAny(path, covered) && !withinAny(path, []string{"/var/run"}) {
			continue
		}
		path = resolved(path)
		if _, err := os.Stat(path); err == nil && withinAny(path, covered) && !slices.Contains(covered, path) &&
			!withinAny(path, l.Write) && !withinAny(path, l.Caches) {
			l.Read = append(l.Read, path)
		}
	}
	l.Read = outermost(l.Read)
	slices.Sort(l.Read)
}

// installations returns the folders of a PATH and, as programs look beside their bin folder, the parents of those.
func installations(path string) []string {
	dirs := filepath.SplitList(path)
	for _, dir := range dirs {
		if name := filepath.Base(dir); name == "bin" || name == ".bin" {
			dirs = append(dirs, filepath.Dir(dir))
		}
	}
	return dirs
}

// private returns the folders whose writes stay in the sandbox.
func (l *layout) private() []string {
	if !l.has(namespaces) {
		return []string{l.ownCopy("/tmp")}
	}
	return slices.DeleteFunc(slices.Concat(scratch, l.Caches), func(dir string) bool { return withinAny(dir, l.Write) || !isDir(dir) })
}

// ownCopy returns where on the host the sandbox's writes to a private folder go.
func (l *layout) ownCopy(dir string) string {
	return filepath.Join(l.Area, filepath.Base(dir)+"-"+fingerprint(dir)[:4])
}

// redirections returns the variables that send tools to places where they can write.
func (l *layout) redirections(env []string) []string {
	tmp, lasting := "/tmp", "/var/tmp"
	if !l.has(namespaces) {
		tmp, lasting = l.ownCopy("/tmp"), l.ownCopy("/tmp")
	}
	set := []string{"TMPDIR=" + tmp}
	for _, c := range caches {
		path := c.path(env)
		// With no network, the host's modules are of more use than an empty folder.
		needed := !l.has(namespaces) && c.variable != "GOPATH" && c.variable != "GOMODCACHE" || !isDir(path)
		if c.movable && filepath.IsAbs(path) && needed && !withinAny(path, l.Write) {
			set = append(set, c.variable+"="+filepath.Join(lasting, "writ-cache", c.variable))
		}
	}
	return set
}

// identity names the keeper. A folder that has been replaced, or a new build of writ, needs another.
func (l *layout) identity() string {
	parts := []any{*l}
	for _, path := range slices.Concat(l.Write, l.Read, l.Caches) {
		parts = append(parts, versionOf(path).Ino)
	}
	return fingerprint(append(parts, versionOf("/proc/self/exe"))...)
}

// version tells a file from any other, and from what it was before.
type version struct {
	Dev, Ino uint64
	Changed  unix.Timespec
}

func versionOf(path string) version {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // all that is missing is alike
	return version{stat.Dev, stat.Ino, stat.Ctim}
}

func fingerprint(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return fmt.Sprintf("%x", sum[:10])
}
