package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/spelling"
)

// maxBody bounds a request.
const maxBody = 64 << 20

// Lenient are the options for JSON that writ gives out, which may quote whatever a tool once sent.
var Lenient = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// The places, outside the body, where a field can travel.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
)

type parameter struct {
	reflect.StructField
	place, key string
}

func parameters(input reflect.Type) (list []parameter) {
	for _, field := range reflect.VisibleFields(input) {
		for _, place := range []string{inPath, inQuery, inHeader} {
			if key := field.Tag.Get(place); key != "" {
				list = append(list, parameter{field, place, key})
			}
		}
	}
	return list
}

// readInput fills in a verb's input, and refuses whatever the verb does not declare.
func readInput(r *http.Request, into any) error {
	if err := readBody(r, into); err != nil {
		return err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return invalid("the query cannot be read: %v", err)
	}
	input, known := reflect.ValueOf(into).Elem(), []string{}
	for _, p := range parameters(input.Type()) {
		var values []string
		switch p.place {
		case inPath:
			values = []string{r.PathValue(p.key)}
		case inQuery:
			values, known = query[p.key], append(known, p.key)
		case inHeader:
			values = r.Header.Values(p.key)
		}
		if err := p.set(input.FieldByIndex(p.Index), values); err != nil {
			return err
		}
	}
	for key := range query {
		if !slices.Contains(known, key) {
			return invalid("unknown query parameter %.100q%s", key, spelling.Hint(fmt.Sprintf("%.100s", key), known))
		}
	}
	return nil
}

func (p parameter) set(field reflect.Value, values []string) error {
	switch {
	case len(values) == 0:
	case len(values) > 1:
		return invalid("%s is given %d times", p.key, len(values))
	case field.Kind() == reflect.String:
		field.SetString(values[0])
	case json.Unmarshal([]byte(values[0]), field.Addr().Interface()) != nil:
		return invalid("%s must be of type %s, and is %.100q", p.key, field.Kind(), values[0])
	}
	return nil
}

func readBody(r *http.Request, into any) error {
	if r.ContentLength > maxBody {
		return errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	switch {
	case errors.Is(err, errBusy):
		return err
	case err != nil:
		return invalid("the body did not arrive whole: %v", err)
	case len(body) > maxBody:
		return errTooLarge
	}
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	err = json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return invalid("the body does not fit at %.200q: %.300v; /v1/openapi.json describes it",
			cmp.Or(mismatch.JSONPointer, "/"), cmp.Or(mismatch.Err, errors.New("the value has the wrong type")))
	} else if err != nil {
		return invalid("the body is not valid JSON: %.300s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return nil
}

// writeInput is the reverse of readInput.
func writeInput(r route, in any) (target string, header http.Header, body []byte, err error) {
	input, query := reflect.ValueOf(in), url.Values{}
	target, header = r.path, http.Header{}
	for _, p := range parameters(input.Type()) {
		field := input.FieldByIndex(p.Index)
		switch text := fmt.Sprint(field); {
		case p.place == inPath && strings.Trim(text, "./") == "":
			return "", nil, nil, invalid("%q is not an %s", text, p.key)
		case p.place == inPath:
			target = strings.Replace(target, "{"+p.key+"}", url.PathEscape(text), 1)
		case field.IsZero():
		case p.place == inQuery:
			query.Set(p.key, text)
		default:
			header.Set(p.key, text)
		}
	}
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	if r.method != http.MethodGet {
		header.Set("Content-Type", "application/json")
		body, err = json.Marshal(in, Lenient)
	}
	return target, header, body, err
}
