package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Shape is all that a schema says about one place in the arguments, with references and alternatives followed.
// The empty Shape says nothing.
type Shape []*jsonschema.Schema

// Shape returns the shape of the arguments as a whole.
func (s *Schema) Shape() Shape { return Shape(nil).with(s.root) }

func (s Shape) with(parts ...*jsonschema.Schema) Shape {
	for _, part := range parts {
		if part != nil && !slices.Contains(s, part) {
			s = append(s, part).with(part.Ref, part.Then, part.Else).with(part.AllOf...).with(part.AnyOf...).with(part.OneOf...)
		}
	}
	return s
}

// isLeaf reports whether a schema leaves nothing to references or alternatives.
func isLeaf(part *jsonschema.Schema) bool {
	return part.Ref == nil && len(part.AllOf)+len(part.AnyOf)+len(part.OneOf) == 0
}

func typesOf(part *jsonschema.Schema) []string {
	if part.Types == nil {
		return nil
	}
	return part.Types.ToStrings()
}

// Properties lists the declared keys.
func (s Shape) Properties() []string {
	var names []string
	for _, part := range s {
		for name := range part.Properties {
			names = append(names, name)
		}
	}
	return names
}

// Property returns the shape of the member with that key.
func (s Shape) Property(name string) Shape {
	var shape Shape
	for _, part := range s {
		if declared := part.Properties[name]; declared != nil {
			shape = shape.with(declared)
		} else if other, ok := part.AdditionalProperties.(*jsonschema.Schema); ok {
			shape = shape.with(other)
		}
	}
	return shape
}

// Lacks reports whether the schema lists an object's keys, and this is not one of them.
func (s Shape) Lacks(name string) bool {
	listed := false
	for _, part := range s {
		open := part.AdditionalProperties != nil && part.AdditionalProperties != false ||
			part.AdditionalProperties == nil && part.Properties == nil && isLeaf(part) && slices.Contains(typesOf(part), "object")
		if part.Properties[name] != nil || open || len(part.PatternProperties) > 0 {
			return false
		}
		listed = listed || part.Properties != nil || part.AdditionalProperties == false
	}
	return listed
}

// Items returns the shape of an array's items.
func (s Shape) Items() Shape {
	var shape Shape
	for _, part := range s {
		shape = shape.with(part.Items2020).with(part.PrefixItems...)
		switch items := part.Items.(type) {
		case *jsonschema.Schema:
			shape = shape.with(items)
		case []*jsonschema.Schema:
			shape = shape.with(items...)
		}
	}
	return shape
}

// Types lists the JSON types allowed, with integer counted as number. None means any.
func (s Shape) Types() []string {
	var types []string
	for _, part := range s {
		if part.Types == nil && isLeaf(part) {
			return nil
		}
		for _, name := range typesOf(part) {
			if name == "integer" {
				name = "number"
			}
			if !slices.Contains(types, name) {
				types = append(types, name)
			}
		}
	}
	return types
}

// Choices lists the only strings allowed. None means that there is no such list.
func (s Shape) Choices() []string {
	var choices []string
	for _, part := range s {
		if part.Enum == nil {
			if slices.Contains(typesOf(part), "string") || part.Types == nil && isLeaf(part) {
				return nil
			}
			continue
		}
		for _, value := range part.Enum.Values {
			if text, ok := value.(string); ok {
				choices = append(choices, text)
			}
		}
	}
	return choices
}
