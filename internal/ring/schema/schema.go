// Package schema checks arguments against a tool's input schema, and says what shape that schema gives them.
package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"writ/internal/record"
)

const (
	location    = "tool:input"
	maxProblems = 5
	maxProblem  = 300
)

// formats are left to the tool. Draft-07 would have them enforced, more strictly than servers read them.
var formats = strings.Fields(`date date-time duration email hostname ipv4 ipv6 iri iri-reference json-pointer period
	relative-json-pointer semver time uri uri-reference uri-template uuid`)

// Schema is a compiled input schema.
type Schema struct{ root *jsonschema.Schema }

// Compile reads a JSON Schema. It never loads a $ref from outside the schema itself.
func Compile(text []byte) (*Schema, error) {
	doc, err := record.Decode(text)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(compilePattern)
	for _, name := range formats {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	root, err := compiler.Compile(location)
	if err != nil {
		return nil, err
	}
	return &Schema{root}, nil
}

// compilePattern leaves a pattern that needs backtracking, such as a look-ahead, to the tool's own validation:
// refusing it would cost the tool, and running it would let an argument stall writ.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	return regexp.MustCompile(""), nil
}

// Validate reports what is wrong with decoded arguments, in words that let an agent correct them.
func (s *Schema) Validate(args any) error {
	if err := s.Shape().checkCase(args, ""); err != nil {
		return err
	}
	var invalid *jsonschema.ValidationError
	if err := s.root.Validate(args); !errors.As(err, &invalid) {
		return err
	}
	problems := leaves(invalid)
	slices.Sort(problems)
	return errors.New(strings.Join(problems[:min(len(problems), maxProblems)], "; "))
}

func leaves(err *jsonschema.ValidationError) []string {
	if len(err.Causes) == 0 {
		return []string{fmt.Sprintf("%.*s", maxProblem, strings.TrimPrefix(err.Error(), "at '': "))}
	}
	var problems []string
	for _, cause := range err.Causes {
		problems = append(problems, leaves(cause)...)
	}
	return problems
}

// checkCase refuses a key that differs from a property only by case. A server that reads keys case-blind would
// act on a value that no rule had seen.
func (s Shape) checkCase(value any, path string) error {
	if len(s) == 0 {
		return nil
	}
	switch v := value.(type) {
	case map[string]any:
		names := s.Properties()
		for key, member := range v {
			if !slices.Contains(names, key) {
				if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) }); i >= 0 {
					return fmt.Errorf("the key %q differs from %q only by case", path+key, path+names[i])
				}
			}
			if isContainer(member) {
				if err := s.Property(key).checkCase(member, path+key+"."); err != nil {
					return err
				}
			}
		}
	case []any:
		items := s.Items()
		for _, item := range v {
			if err := items.checkCase(item, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}
