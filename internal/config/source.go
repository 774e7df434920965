package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// quiet is how long an edited file must have stood still. Editors empty a file before they fill it, and half
// a policy is a looser policy.
const quiet = 30 * time.Millisecond

// Home returns writ's home folder, without making it.
func Home() (string, error) {
	if home := os.Getenv("WRIT_HOME"); home != "" {
		return filepath.Abs(home)
	}
	if state := cmp.Or(os.Getenv("XDG_STATE_HOME"), os.Getenv("LOCALAPPDATA")); filepath.IsAbs(state) {
		return filepath.Join(state, "writ"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("find writ's home: %w; set WRIT_HOME", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(user, "Library", "Application Support", "writ"), nil
	}
	return filepath.Join(user, ".local", "state", "writ"), nil
}

// Source is a config file that may be edited while writ runs.
type Source struct {
	path    string
	mu      sync.Mutex
	current atomic.Pointer[snapshot]
}

// snapshot is the last good config, and the file as it was last seen, good or not.
type snapshot struct {
	config *Config
	file   fs.FileInfo
}

// Open loads the named file, else $WRIT_CONFIG, else writ.yaml in home, else the defaults.
func Open(named, home string) (*Source, error) {
	named = cmp.Or(named, os.Getenv("WRIT_CONFIG"))
	return OpenFile(cmp.Or(named, filepath.Join(home, "writ.yaml")), named == "")
}

// OpenFile loads one file. If it is optional and absent, the defaults apply until it appears.
func OpenFile(path string, optional bool) (*Source, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Source{path: path}
	file := s.stat()
	config, err := s.load()
	if optional && errors.Is(err, fs.ErrNotExist) {
		config, err = Defaults(), nil
	}
	if err != nil && !errors.As(err, new(*Error)) {
		err = &Error{Position{File: path}, "cannot be read: " + cmp.Or(errors.Unwrap(err), err).Error()}
	}
	s.current.Store(&snapshot{config, file})
	return s, err
}

// Path returns the file that is watched, whether or not it exists.
func (s *Source) Path() string { return s.path }

// Current returns the config as the file now has it, or the last good one if the file is broken.
func (s *Source) Current() *Config {
	if last := s.current.Load(); sameFile(last.file, s.stat()) {
		return last.config
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.current.Load()
	if sameFile(last.file, s.stat()) {
		return last.config
	}
	config, file, err := s.loadSettled()
	if err == nil && file != nil && file.Size() == 0 && config.Version != last.config.Version { // as a failed save leaves it
		err = &Error{Position{File: s.path}, "the file is empty; to go back to the defaults, leave a comment in it"}
	}
	if err != nil {
		slog.Error("THE CONFIG IS BROKEN, and the last good one stays in force", "error", err)
		config = last.config
	}
	s.current.Store(&snapshot{config, file})
	return config
}

func (s *Source) loadSettled() (*Config, fs.FileInfo, error) {
	for range time.Second / quiet {
		file := s.stat()
		time.Sleep(quiet)
		if config, err := s.load(); sameFile(file, s.stat()) {
			return config, file, err
		}
	}
	return nil, nil, fmt.Errorf("%s keeps changing", s.path)
}

func (s *Source) stat() fs.FileInfo {
	info, _ := os.Stat(s.path) // load reports why
	return info
}

func (s *Source) load() (*Config, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, err
	}
	return Parse(s.path, text)
}

func sameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
