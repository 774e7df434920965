package e2e

import (
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"writ/internal/config"
	"writ/internal/ledger"
	"writ/internal/node"
	"writ/internal/record"
)

// recordsOfEveryKind makes a read, a refusal, an incomplete call, and a write that is approved, replayed and
// undone. It returns `writ show --json` of each, and of the undo.
func recordsOfEveryKind(s *repoScene) (shown []string) {
	agent, edit := s.agent(s.user, "bâtisseur"), repoFile{"a", "naïve <&> \u2028 😀"}
	written := s.approved(agent, "write", edit)
	agent.expect("done", "write", edit)
	agent.expect("replayed", "write", edit)
	s.run("undo", written)
	denied := agent.expect("pending", "put", edit).id
	s.run("deny", denied, "--reason", "not now")
	for _, id := range []string{
		written, denied, s.action(written).Undos[0],
		agent.expect("done", "read", repoFile{Path: "a"}).id, agent.expect("denied", "write", map[string]int{"path": 1}).id,
	} {
		shown = append(shown, s.run("show", id, "--json"))
	}
	return shown
}

const recordsDeclared = `declare: {locale: "fr <é> 😀", data_classes: [z, "é", A]}`

func TestRecordsFitTheirSchemas(t *testing.T) {
	s, compiler, met := newRepoScene(t, recordsDeclared), jsonschema.NewCompiler(), map[string]bool{}
	compiler.AssertFormat()
	check := func(name string, value any) {
		t.Helper()
		schema, err := compiler.Compile("../../docs/schemas/" + name + ".v1.json")
		if err == nil && value != nil {
			met[name], err = true, schema.Validate(value)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	decoded := func(text []byte) map[string]any {
		value, err := record.Decode(text)
		if err != nil {
			t.Fatal(err)
		}
		return value.(map[string]any)
	}
	for _, text := range recordsOfEveryKind(s) {
		action := decoded([]byte(text))
		for name := range strings.FieldsSeq("manifest ticket gate_eval_record resolution plan operation approval") {
			check(name, action[name])
		}
		for _, receipt := range action["receipts"].([]any) {
			check("receipt", receipt)
		}
		for _, row := range action["forensic"].([]any) {
			check("forensic_row", row)
			check("gates_snapshot", row.(map[string]any)["gates_snapshot"])
		}
	}

	source, err := config.OpenFile(s.writHome()+"/writ.yaml", false)
	if err != nil {
		t.Fatal(err)
	}
	n, err := node.OpenAt(s.writHome(), "", source)
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close(t.Context())
	err = n.Ledger.Entries(func(stored *ledger.Stored) error {
		if canonical, _ := record.Canonicalize(stored.Body); string(canonical) != string(stored.Body) {
			t.Errorf("an entry is not stored in RFC 8785 form: %s", stored.Body)
		}
		link, err := n.Ledger.Link(stored)
		check("entry", decoded(stored.Body))
		check("link", decoded(record.Canonical(link)))
		return err
	})
	if err != nil || len(met) != 12 {
		t.Errorf("met only %v: %v", met, err)
	}
}
