// Package node puts a running writ together: home, key, config, ledger, adapters and engine.
package node

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/host/secret"
	"writ/internal/ledger"
	"writ/internal/notify"
	"writ/internal/record"
)

// Node is one process's share of writ.
type Node struct {
	Home    string
	KeyFile string
	Key     secret.Key
	Config  *config.Source
	Ledger  *ledger.Ledger
	Engine  *engine.Engine

	secrets
	index lazyIndex
	// stopCourier returns once the last notifications have been tried.
	stopCourier func()
}

// Open starts a node in the places that the environment names. configFile may be empty.
func Open(configFile string) (*Node, error) {
	home, err := config.Home()
	if err != nil {
		return nil, err
	}
	source, err := config.Open(configFile, home)
	if err != nil {
		return nil, err
	}
	return OpenAt(home, os.Getenv("WRIT_KEY_FILE"), source)
}

// OpenAt starts a node in a given home. keyFile may be empty.
func OpenAt(home, keyFile string, source *config.Source) (*Node, error) {
	n := &Node{Home: home, KeyFile: cmp.Or(keyFile, filepath.Join(home, "master.key")), Config: source}
	err := os.MkdirAll(home, 0o700)
	if err != nil {
		return nil, fmt.Errorf("make writ's home: %w", err)
	}
	if n.Key, err = secret.OpenKey(n.KeyFile); err != nil {
		return nil, err
	}
	if err := n.openSecrets(); err != nil {
		return nil, err
	}
	store, err := n.Expand(source.Current().Store)
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	if source.Current().Store == "" {
		store, err = privateFile(filepath.Join(home, "ledger.db"))
	}
	if err == nil {
		n.Ledger, err = ledger.Open(store, hex.EncodeToString(n.Key.Derive("key check")))
	}
	if err != nil {
		return nil, err
	}
	n.Engine = engine.New(engine.Options{
		Ledger: n.Ledger, Config: source.Current, MatchKey: n.Key.Derive("match"), User: LocalUser().Name,
		Connect: n.Connect, Rollback: n.rollback(), Scrub: n.Scrub,
	})
	n.startCourier()
	return n, nil
}

func (n *Node) startCourier() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		(&notify.Courier{Ledger: n.Ledger, Config: n.Config.Current, Expand: n.Expand, Now: time.Now}).Run(ctx)
	})
	n.stopCourier = func() { cancel(); running.Wait() }
}

// privateFile makes sure that a file exists and, if it is new, that only its owner can read it, whatever the
// folder allows. SQLite gives its log the same mode.
func privateFile(path string) (string, error) {
	// Closing any descriptor of a file drops the process's locks on it, so an existing one must not be opened.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return path, nil
	}
	if err != nil {
		return "", fmt.Errorf("make the ledger: %w", err)
	}
	return path, file.Close()
}

// Close lets effects in flight finish until ctx ends, and then closes the ledger.
func (n *Node) Close(ctx context.Context) error {
	err := n.Engine.Close(ctx)
	n.stopCourier()
	return errors.Join(err, n.index.close(), n.Ledger.Close())
}

// LocalUser is the person at this machine: the account that writ runs under.
func LocalUser() engine.Principal {
	name := "uid-" + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	return engine.Principal{Name: name, Role: record.Admin}
}
