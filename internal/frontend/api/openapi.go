package api

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"writ/internal/record"
)

type object = map[string]any

// schemaOf panics on a type that JSON cannot hold, which the test of the description would show.
func schemaOf(t reflect.Type) *jsonschema.Schema {
	statuses := &jsonschema.Schema{Type: "string"}
	for _, status := range Statuses {
		statuses.Enum = append(statuses.Enum, status)
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[jsontext.Value]():  {Types: []string{"object", "array", "string", "number", "boolean", "null"}},
		reflect.TypeFor[record.Nullable](): {Types: []string{"string", "null"}},
		reflect.TypeFor[record.Status]():   statuses,
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[Duration]():        {Type: "string", Examples: []any{"90s", "12h", "30d"}},
	}})
	if err != nil {
		panic(err)
	}
	return schema
}

// description is the OpenAPI document of every declared verb.
var description = sync.OnceValue(func() object {
	paths, schemas := map[string]object{}, object{}
	content := func(mediaType string, t reflect.Type) object {
		name := t.Name()
		if generic, _, isGeneric := strings.Cut(name, "["); isGeneric {
			name = strings.TrimSuffix(name[strings.LastIndex(name, ".")+1:], "]") + generic
		}
		schemas[name] = schemaOf(t)
		return object{mediaType: object{"schema": object{"$ref": "#/components/schemas/" + name}}}
	}
	for _, e := range endpoints {
		var list []object
		for _, p := range parameters(e.in) {
			list = append(list, object{"name": p.key, "in": p.place, "required": p.place == inPath, "description": p.Tag.Get("jsonschema"), "schema": schemaOf(p.Type)})
		}
		operation := object{
			"operationId": e.name, "summary": e.summary, "parameters": list,
			"description": fmt.Sprintf("For the roles %s, and admin.", e.roles), "x-roles": e.roles,
			"responses": object{
				"200":     object{"description": "The answer", "content": content("application/json", e.out)},
				"default": object{"description": "An error, as RFC 9457", "content": content(problemType, reflect.TypeFor[Problem]())},
			},
		}
		if e.method != http.MethodGet {
			operation["requestBody"] = object{"required": len(schemaOf(e.in).Required) > 0, "content": content("application/json", e.in)}
		}
		if paths[e.path] == nil {
			paths[e.path] = object{}
		}
		paths[e.path][strings.ToLower(e.method)] = operation
	}
	return object{
		"openapi": "3.1.0", "info": object{"title": "writ", "version": "1"}, "paths": paths, "security": []object{{"token": []string{}}},
		"components": object{"schemas": schemas, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}
})
