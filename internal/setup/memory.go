package setup

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"writ/internal/host/secret"
	"writ/internal/setup/document"
)

// memory is what it takes to reverse the changes. It is encrypted, as the old entries hold credentials.
type memory struct {
	Wraps []*wrapping `json:"wraps"`
	// Added are the entries that were put in writ's config, by name.
	Added map[string]addition `json:"added"`

	file *file
	seal cipher.AEAD
}

// address names one server in one agent's settings.
type address struct {
	Agent   string `json:"agent"`
	File    string `json:"file"`
	Project string `json:"project"`
	Server  string `json:"server"`
}

// wrapping is the change made to one server's entry.
type wrapping struct {
	At address `json:"at"`
	// Was and Now hold only the keys that changed.
	Was  document.Object `json:"was"`
	Now  document.Object `json:"now"`
	Hunk hunk            `json:"hunk"`
	// Upstream is an HTTP server's name in writ's config.
	Upstream string `json:"upstream"`

	restored bool
}

// addition is an entry in writ's config, as it was written.
type addition struct {
	Config  string            `json:"config"`
	Text    string            `json:"text"`
	Secrets map[string]string `json:"secrets"`
	// Whole is false if the user already had a section of this name, which only described tools.
	Whole bool `json:"whole"`
}

func openMemory(home string, key secret.Key) (*memory, error) {
	m := &memory{Added: map[string]addition{}}
	block, err := aes.NewCipher(key.Derive("init"))
	if err == nil {
		m.seal, err = cipher.NewGCMWithRandomNonce(block)
	}
	if err == nil {
		m.file, err = readFile(filepath.Join(home, "init.sealed"))
	}
	if err != nil || m.file.old == "" {
		return m, err
	}
	text, err := base64.StdEncoding.DecodeString(m.file.old)
	if err == nil {
		text, err = m.seal.Open(nil, nil, text, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, or was made under another master key; check WRIT_KEY_FILE, or move it away", m.file.path)
	}
	return m, json.Unmarshal(text, m)
}

func (m *memory) write() error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	m.file.text = base64.StdEncoding.EncodeToString(m.seal.Seal(nil, nil, text, nil))
	return m.file.write()
}

func (m *memory) find(fits func(*wrapping) bool) *wrapping {
	if i := slices.IndexFunc(m.Wraps, fits); i >= 0 {
		return m.Wraps[i]
	}
	return nil
}

func (m *memory) remember(w *wrapping) {
	m.Wraps = append(slices.DeleteFunc(m.Wraps, func(old *wrapping) bool { return old.At == w.At }), w)
}

func (m *memory) forgetRestored() {
	m.Wraps = slices.DeleteFunc(m.Wraps, func(w *wrapping) bool { return w.restored })
}

func (m *memory) filesOf(a *agent) (files []string) {
	for _, w := range m.Wraps {
		if w.At.Agent == a.name && !slices.Contains(files, w.At.File) {
			files = append(files, w.At.File)
		}
	}
	return files
}
