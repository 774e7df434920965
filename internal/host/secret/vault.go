package secret

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
)

// lockWait is how long a writer waits for another.
const lockWait = time.Minute

// Contents is all that a vault holds. What Read returns is never modified.
type Contents struct {
	Secrets map[string]string `json:"secrets"`
	// Logins are by the name of their server.
	Logins map[string]Login `json:"logins"`
}

// Login is an OAuth grant, with all that it takes to renew it.
type Login struct {
	// URL is the only server that the token may be sent to, and Resource is that server's name at the issuer.
	URL          string    `json:"url"`
	Resource     string    `json:"resource"`
	TokenURL     string    `json:"token_url"`
	ClientID     string    `json:"client_id"`
	ClientSecret string    `json:"client_secret"`
	AuthStyle    int       `json:"auth_style"`
	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token"`
	RenewAt      time.Time `json:"renew_at,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`
}

// Vault is one age-encrypted file, which any number of processes may read and change.
type Vault struct {
	path       string
	passphrase string
	last       atomic.Pointer[reading]
}

// reading is the contents, and the file that they came from: nil if there is none.
type reading struct {
	contents *Contents
	file     fs.FileInfo
}

// NewVault returns the vault of a home. The file is made by the first Update.
func NewVault(home string, key Key) *Vault {
	return &Vault{path: filepath.Join(home, "secrets.age"), passphrase: hex.EncodeToString(key.Derive("secrets"))}
}

// Read returns the contents as they are now, and the same pointer for as long as they are unchanged.
func (v *Vault) Read() (*Contents, error) {
	file, _ := os.Stat(v.path) // decrypt reports why
	if last := v.last.Load(); last != nil && sameFile(last.file, file) {
		return last.contents, nil
	}
	contents, err := v.decrypt()
	if err != nil {
		return nil, fmt.Errorf("read the secrets in %s: %w", v.path, err)
	}
	v.last.Store(&reading{contents, file})
	return contents, nil
}

func sameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (v *Vault) decrypt() (*Contents, error) {
	contents := &Contents{Secrets: map[string]string{}, Logins: map[string]Login{}}
	sealed, err := os.ReadFile(v.path)
	if errors.Is(err, fs.ErrNotExist) {
		return contents, nil
	} else if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(v.passphrase)
	if err != nil {
		return nil, err
	}
	identity.SetMaxWorkFactor(1)
	plain, err := age.Decrypt(bytes.NewReader(sealed), identity)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, errors.New("they were stored under another master key; check WRIT_KEY_FILE")
	}
	if err != nil || json.UnmarshalRead(plain, contents) != nil {
		return nil, errors.New("the file is damaged; restore it, or remove it and set the secrets again")
	}
	return contents, nil
}

// Update changes the contents, one process at a time. If change fails, nothing is stored.
func (v *Vault) Update(ctx context.Context, change func(*Contents) error) error {
	return v.Exclusively(ctx, "", func() error {
		current, err := v.Read()
		if err != nil {
			return err
		}
		next := &Contents{maps.Clone(current.Secrets), maps.Clone(current.Logins)}
		if err := change(next); err != nil {
			return err
		}
		if err := v.write(next); err != nil {
			return fmt.Errorf("store the secrets: %w", err)
		}
		return nil
	})
}

// Exclusively does some work while no other goroutine or process does work of the same name.
func (v *Vault) Exclusively(ctx context.Context, name string, work func() error) error {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(v.path+name+".lock", flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("wait for %s: %w", lock.Path(), err)
	}
	return errors.Join(work(), lock.Unlock())
}

// write renames a finished file into place, so that readers need no lock.
func (v *Vault) write(contents *Contents) error {
	recipient, err := age.NewScryptRecipient(v.passphrase)
	if err != nil {
		return err
	}
	recipient.SetWorkFactor(1) // the passphrase is 256 random bits, so stretching it would add nothing
	file, err := os.CreateTemp(filepath.Dir(v.path), ".secrets-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	sealer, err := age.Encrypt(file, recipient)
	if err == nil {
		err = errors.Join(json.MarshalWrite(sealer, contents), sealer.Close(), file.Sync())
	}
	// Readers tell versions apart by this time, and the kernel's own is too coarse for that.
	if err = errors.Join(err, file.Close(), os.Chtimes(file.Name(), time.Time{}, time.Now())); err != nil {
		return err
	}
	if err = os.Rename(file.Name(), v.path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(v.path)); err == nil {
		_ = folder.Sync() // not every system can sync a folder
		return folder.Close()
	}
	return nil
}
