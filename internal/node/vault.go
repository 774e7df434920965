package node

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"writ/internal/config"
	"writ/internal/host/secret"
)

// OpenVault opens the secrets alone, as the store's own address may be among those still to be set.
func OpenVault() (*secret.Vault, error) {
	home, err := config.Home()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, fmt.Errorf("make writ's home: %w", err)
	}
	key, err := secret.OpenKey(cmp.Or(os.Getenv("WRIT_KEY_FILE"), filepath.Join(home, "master.key")))
	return secret.NewVault(home, key), err
}
