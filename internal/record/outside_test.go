//go:build outside

package record_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"writ/internal/record"
)

func shared(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../../shared", path))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestRFC8785Vectors(t *testing.T) {
	for _, name := range []string{"arrays", "french", "structures", "unicode", "values", "weird"} {
		got, err := record.Canonicalize(shared(t, "vectors/jcs/input/"+name+".json"))
		if want := shared(t, "vectors/jcs/output/"+name+".json"); err != nil || string(got) != string(want) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
}

func TestContractFieldsAreAllListed(t *testing.T) {
	_, section, _ := strings.Cut(string(shared(t, "spec/runtime-contract.txt")), "\n5. ")
	section, _, _ = strings.Cut(section[strings.Index(section, "\n• event_id"):], "\n6. ")
	names := regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b`).FindAllString(regexp.MustCompile(`\{.*?\}`).ReplaceAllString(section, ""), -1)
	if len(names) < 90 {
		t.Fatalf("found only %d names", len(names))
	}
	for _, name := range names {
		if !slices.Contains(strings.Fields(contractFields), name) {
			t.Errorf("contractFields lacks %s", name)
		}
	}
}
