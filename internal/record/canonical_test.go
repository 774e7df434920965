package record_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/record"
)

// awkward holds each character that JSON encoders disagree about.
const awkward = "<&>\"\\/\b\x01\x7f\u2028é😀"

// filled returns a value with no empty field, so that omitzero hides none.
func filled[T any]() *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem())
	return value
}

func fill(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)
	case *jsontext.Value:
		*p = jsontext.Value(`{"a":1,"b":[]}`)
	case *map[string]any:
		*p = map[string]any{"small": 1e-7, "large": 1e21, "whole": 2.0, "none": nil}
	default:
		fillByKind(v)
	}
}

func fillByKind(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, key := range []string{"d", "a_", "C", "a"} {
			item := reflect.New(v.Type().Elem()).Elem()
			fill(item)
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
		}
	case reflect.String:
		v.SetString(awkward)
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(7)
	}
}

func TestRecordsMarshalCanonicallyAndComeBack(t *testing.T) {
	for _, value := range []any{
		filled[record.Entry](), filled[record.Manifest](), filled[record.Plan](), filled[record.Link](), filled[record.Snapshot](),
		filled[record.Token](), filled[record.Stop](), filled[record.Pins](), new(record.Ticket), new(record.Receipt), new(record.Gate),
	} {
		got := record.Canonical(value)
		if want, err := record.Canonicalize(got); err != nil || string(got) != string(want) {
			t.Errorf("%T is not in RFC 8785 form (%v); declare fields in the order of their JSON names:\n got %s\nwant %s", value, err, got, want)
		}
		back := reflect.New(reflect.TypeOf(value).Elem()).Interface()
		if err := json.Unmarshal(got, back); err != nil || string(record.Canonical(back)) != string(got) {
			t.Errorf("%T does not come back as it was written: %v", value, err)
		}
	}
}

func TestSetSortsByCanonicalBytes(t *testing.T) {
	// The closing quote sorts after "!", and an escape sorts as its backslash.
	if got, want := record.Set("a", "a!", "\n", "B", "a"), []string{"B", "\n", "a!", "a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPayloadDigestIsSalted(t *testing.T) {
	// printf 'abc' after 32 zero bytes, through sha256sum
	const want = "sha256:365aa7d8f7f9402c4b9434502b4cc89ddb09fe50d7cd95b493b834c62d5a5370"
	payload := record.Payload{Bytes: []byte("abc")}
	if got := payload.Digest(); got != want {
		t.Errorf("got %s", got)
	}
	if payload.Salt[0] = 1; payload.Digest() == want {
		t.Error("the salt makes no difference")
	}
}
