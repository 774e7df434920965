package config_test

import (
	"bytes"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"writ/internal/config"
)

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestReloadKeepsTheLastGoodConfig(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	path := filepath.Join(t.TempDir(), "writ.yaml")
	source, err := config.OpenFile(path, true)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(when string, hold time.Duration, complaints int) {
		t.Helper()
		if got := source.Current().Hold; got != hold || strings.Count(logged.String(), "BROKEN") != complaints {
			t.Fatalf("%s: hold is %v, and the log says %q", when, got, &logged)
		}
	}
	expect("with no file", 45*time.Second, 0)
	save(t, path, "hold: 1s")
	expect("once it appears", time.Second, 0)
	save(t, path, "hold: 2s\nrulez: []")
	expect("after a broken edit", time.Second, 1)
	expect("on the next look", time.Second, 1)
	save(t, path+".new", "hold: 3s")
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	expect("after a save by renaming", 3*time.Second, 1)
	save(t, path, "")
	expect("after a save that wrote nothing", 3*time.Second, 2)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	expect("after its removal", 3*time.Second, 3)
}

func TestWhereTheConfigComesFrom(t *testing.T) {
	home, work := t.TempDir(), t.TempDir()
	t.Chdir(work)
	t.Setenv("WRIT_CONFIG", "")
	expect := func(flag string, hold time.Duration) {
		t.Helper()
		if source, err := config.Open(flag, home); err != nil || source.Current().Hold != hold {
			t.Fatalf("want hold %v; the error is %v", hold, err)
		}
	}
	save(t, "writ.yaml", "hold: 1s")
	save(t, "env.yaml", "hold: 3s")
	expect("", 45*time.Second)
	save(t, filepath.Join(home, "writ.yaml"), "hold: 2s")
	expect("", 2*time.Second)
	t.Setenv("WRIT_CONFIG", "env.yaml")
	expect("", 3*time.Second)
	expect("writ.yaml", time.Second)
	if _, err := config.Open("missing.yaml", home); !errors.As(err, new(*config.Error)) {
		t.Errorf("a named file that is missing gave %v", err)
	}
}
