// Package secret keeps the master key, and the secrets that are encrypted under it.
package secret

import (
	"bytes"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Key is the master key. Every other key is derived from it.
type Key struct{ material []byte }

// OpenKey reads the master key file, making it on first use.
func OpenKey(path string) (Key, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKey(path); err == nil || errors.Is(err, fs.ErrExist) {
			text, err = os.ReadFile(path)
		}
	}
	if text = bytes.TrimSpace(text); err == nil && len(text) < 32 {
		err = fmt.Errorf("%s is too short to be a key; restore it from a backup", path)
	}
	if err != nil {
		return Key{}, fmt.Errorf("open master key: %w", err)
	}
	return Key{text}, nil
}

// createKey links a finished file into place, so that of nodes that start together one wins and none sees half a key.
func createKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Link(file.Name(), path)
}

// Derive returns 32 bytes that serve one purpose only.
func (k Key) Derive(purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, k.material, nil, "writ "+purpose, 32) // it fails only on absurd lengths
	return derived
}
