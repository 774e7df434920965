package engine

import (
	"bytes"
	"fmt"
	"maps"
	"sync"

	"github.com/go-json-experiment/json"

	"writ/internal/config"
	"writ/internal/kernel"
	"writ/internal/ledger"
	"writ/internal/record"
)

// view is authority at one epoch, under one config. Decisions are made on a view, and commit 1 checks that it is
// still the current one. Its maps are never modified.
type view struct {
	config *config.Config
	epoch  int64

	configs  map[string]record.Digest
	grants   map[string]record.Grant
	halts    map[string]record.Stop
	degraded map[string]record.Stop
	pins     map[string]record.Pins
	revoked  map[string]bool
	tokens   map[string]record.Token

	// tools caches a *tool for each toolKey.
	tools sync.Map
}

func (v *view) authority() kernel.Authority {
	return kernel.Authority{Epoch: v.epoch, Config: v.config.Version}
}

func (v *view) stillCurrent(seen *ledger.Seen) error {
	if seen.Epoch != v.epoch {
		return kernel.ErrStale
	}
	return nil
}

// look returns the current view, and a session's trail.
func (e *Engine) look(session record.Session) (*view, ledger.Glance, error) {
	glance, err := e.Ledger.Glance(session)
	if err != nil {
		return nil, glance, err
	}
	v := e.view.Load()
	if v.epoch != glance.Epoch || v.config != e.Config() {
		v, err = e.reload()
	}
	return v, glance, err
}

func (e *Engine) current() (*view, error) {
	v, _, err := e.look(record.AuthoritySession)
	return v, err
}

func (e *Engine) reload() (*view, error) {
	e.reloading.Lock()
	defer e.reloading.Unlock()
	old, current := e.view.Load(), e.Config()
	settings, epoch, err := e.Ledger.Settings(old.epoch)
	if err != nil || epoch == old.epoch && current == old.config {
		return old, err
	}
	v := &view{config: current, epoch: epoch}
	v.configs = applied(old.configs, record.KindConfig, settings, &err)
	v.grants = applied(old.grants, record.KindGrant, settings, &err)
	v.halts = applied(old.halts, record.KindHalt, settings, &err)
	v.degraded = applied(old.degraded, record.KindDegraded, settings, &err)
	v.pins = applied(old.pins, record.KindPin, settings, &err)
	v.revoked = applied(old.revoked, record.KindRevoked, settings, &err)
	v.tokens = applied(old.tokens, record.KindToken, settings, &err)
	if err != nil {
		return nil, err
	}
	e.view.Store(v)
	return v, nil
}

// applied returns the map with the settings of one kind applied, copying it only if there are any.
func applied[T any](old map[string]T, kind string, settings []record.Setting, failure *error) map[string]T {
	var changed map[string]T
	for _, s := range settings {
		if s.Kind != kind {
			continue
		}
		if changed == nil {
			changed = make(map[string]T, len(old)+1)
			maps.Copy(changed, old)
		}
		var value T
		if bytes.Equal(s.Value, []byte("null")) {
			delete(changed, s.Name)
		} else if err := json.Unmarshal(s.Value, &value); err != nil {
			*failure = fmt.Errorf("read the ledger's %s %q: %w", kind, s.Name, err)
		} else {
			changed[s.Name] = value
		}
	}
	if changed == nil {
		return old
	}
	return changed
}

// setting states a new value. A nil value removes the setting.
func setting(kind, name string, value any) record.Setting {
	return record.Setting{Kind: kind, Name: name, Value: record.Canonical(value)}
}

// amendment is a change to authority.
type amendment struct {
	settings  []record.Setting
	documents record.Documents
	// with are entries that must be committed together with it.
	with []*draft
}

// amend commits the change that plan makes of the current view, and advances the epoch. If another change gets
// in first, plan is run again.
func (e *Engine) amend(by string, plan func(*view) (amendment, error)) error {
	return untilSettled(func() error {
		v, err := e.current()
		if err != nil {
			return err
		}
		change, err := plan(v)
		if err != nil || len(change.settings) == 0 {
			return err
		}
		d := &draft{session: record.AuthoritySession, Entry: record.Entry{Event: record.EventAuthority, Time: e.now(), By: by, Settings: change.settings}}
		return e.commit(&ledger.Commit{Flush: true, Documents: change.documents, Check: v.stillCurrent}, append(change.with, d)...)
	})
}

// recordConfig puts a version of the config in the ledger before anything is decided under it.
// It reports whether that moved the epoch.
func (e *Engine) recordConfig(v *view) (bool, error) {
	if v.config.Path == "" || v.configs[v.config.Path] == v.config.Version {
		return false, nil
	}
	if _, done := e.stored.Load(v.config); done { // another node has its own file of that name
		return false, nil
	}
	err := e.amend(e.User, func(now *view) (change amendment, _ error) {
		if now.configs[v.config.Path] != v.config.Version {
			change.settings = append(change.settings, setting(record.KindConfig, v.config.Path, v.config.Version))
		}
		return change, nil
	})
	if err == nil {
		e.stored.Store(v.config, true)
	}
	return true, err
}
