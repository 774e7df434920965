// Package internal_test holds the source, for every platform, to the shape that docs/architecture.md describes.
package internal_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mayImport lists what each top folder may import of the others. A name covers its subfolders, but one that ends
// in a dot is that package alone.
var mayImport = map[string]string{
	"spelling": "",
	"record":   "",
	"ring":     "record spelling",
	"kernel":   "record ring",
	"ledger":   "record",
	"config":   "record ring spelling host/egress",
	"audit":    "record kernel ledger",
	"index":    "record ledger",
	"notify":   "record ledger config",
	"mcp":      "record",
	"host":     "record",
	"adapter":  "record mcp host",
	"engine":   "record ring kernel ledger config spelling adapter.",
	"node":     "record ledger config index notify engine adapter host mcp",
	"setup":    "config host",
	"frontend": "record ring kernel ledger config spelling audit index engine node adapter host mcp setup",
}

var pure = strings.Fields("spelling record ring kernel")

// pureImports are the packages that reach no clock, disk, network or randomness, given the names in impure.
var pureImports = strings.Fields(`bytes cmp crypto/sha256 encoding errors fmt io maps math path reflect regexp slices
	strconv strings sync time unicode writ/internal cel.dev/cel-go github.com/agnivade/levenshtein github.com/bmatcuk/doublestar/v4
	github.com/go-json-experiment/json github.com/santhosh-tekuri/jsonschema/v6`)

var impure = strings.Fields(`time.Now time.Since time.Until time.Sleep time.After time.AfterFunc time.Tick time.NewTimer
	time.NewTicker time.Local time.LoadLocation fmt.Print fmt.Printf fmt.Println doublestar.Glob doublestar.FilepathGlob`)

type source struct {
	*ast.File
	name, folder string
	imports      []string
}

func sources(t *testing.T) (all []source) {
	t.Helper()
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if name = filepath.ToSlash(name); err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		s := source{File: file, name: name, folder: strings.Split(name, "/")[0]}
		for _, spec := range file.Imports {
			s.imports = append(s.imports, strings.Trim(spec.Path.Value, `"`))
		}
		all = append(all, s)
		return nil
	})
	if err != nil || len(all) == 0 {
		t.Fatal("no source was read: ", err)
	}
	return all
}

func covers(names []string, pkg string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name == pkg+"." || strings.HasPrefix(pkg+"/", name+"/") })
}

// uses visits each `x.Name` in a file, with the function that holds it. x is the last name before the dot.
func (s source) uses(visit func(function, x, name string)) {
	for _, declaration := range s.Decls {
		function := ""
		if f, ok := declaration.(*ast.FuncDecl); ok {
			function = f.Name.Name
		}
		for node := range ast.Preorder(declaration) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				visit(function, lastName(selector.X), selector.Sel.Name)
			}
		}
	}
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

func TestImportDirections(t *testing.T) {
	for _, s := range sources(t) {
		allowed, placed := mayImport[s.folder]
		if !placed {
			t.Errorf("%s: say in mayImport where its folder stands", s.name)
		}
		for _, imported := range s.imports {
			if pkg, ours := strings.CutPrefix(imported, "writ/internal/"); ours && !covers(strings.Fields(allowed+" "+s.folder), pkg) {
				t.Errorf("%s may not import %s", s.name, pkg)
			}
		}
	}
}

func TestPurePackagesReachNothingOutside(t *testing.T) {
	for _, s := range sources(t) {
		if !slices.Contains(pure, s.folder) {
			continue
		}
		for _, imported := range s.imports {
			if !covers(pureImports, imported) || covers([]string{"math/rand", "io/fs", "io/ioutil"}, imported) {
				t.Errorf("%s is pure, and may not import %s", s.name, imported)
			}
		}
		s.uses(func(_, x, name string) {
			if slices.Contains(impure, x+"."+name) {
				t.Errorf("%s is pure, and may not use %s.%s", s.name, x, name)
			}
		})
	}
}

func TestOnlyTheEngineDecidesAndOnlyTheNodeWires(t *testing.T) {
	users := map[string]string{
		"kernel.Decide": "engine", "kernel.PreCommit": "engine", "kernel.Weigh": "engine", "ring.Evaluate": "kernel engine",
		"ledger.Commit": "engine", "Ledger.Commit": "engine", "ledger.Open": "node", "engine.New": "node",
	}
	for _, s := range sources(t) {
		s.uses(func(_, x, name string) {
			if s.folder == "frontend" && x == "kernel" && name != "IsHighRisk" { // which only reads a ticket
				t.Errorf("%s uses kernel.%s, and frontends decide nothing", s.name, name)
			}
			if folders, kept := users[x+"."+name]; kept && !slices.Contains(strings.Fields(folders), s.folder) {
				t.Errorf("%s uses %s.%s, which is for %s alone", s.name, x, name, folders)
			}
		})
	}
}

func TestAdaptersAreDispatchedFromOneFunction(t *testing.T) {
	var callers []string
	for _, s := range sources(t) {
		s.uses(func(function, x, name string) {
			if name == "Dispatch" && x != "kernel" && s.folder != "adapter" {
				callers = append(callers, s.folder+"."+function)
			}
		})
	}
	if !slices.Equal(callers, []string{"engine.dispatch"}) {
		t.Errorf("Dispatch is used by %v", callers)
	}
}
