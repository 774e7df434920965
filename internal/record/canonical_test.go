package record_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/record"
)

// awkward are strings that JSON encoders spell or sort differently. By UTF-16 units, the last two swap places.
var awkward = []string{"<&>\"\\/\b\x01\x7f\u2028é", "a", "a_", "a,", "C", "\ufb33", "😀"}

// filler makes random values. It leaves about one field in gaps empty, or none if that is zero.
type filler struct {
	*rand.Rand
	gaps int
}

// filled returns a value with no empty field, so that omitzero hides none.
func filled[T any]() *T {
	value := new(T)
	filler{Rand: rand.New(rand.NewPCG(1, 2))}.fill(reflect.ValueOf(value).Elem())
	return value
}

func (f filler) fill(v reflect.Value) {
	if f.gaps > 0 && f.IntN(f.gaps) == 0 {
		return
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(f.Int64N(1<<32), f.Int64N(3)*1000).UTC()
	case *jsontext.Value:
		*p = jsontext.Value(`{"a":1,"b":[]}`)
	case *any:
		*p = []any{1e-7, 1e21, 2.0, f.Float64(), int64(7), "text", true}[f.IntN(7)]
	case *float64:
		*p = f.NormFloat64()
	case *string:
		*p = awkward[f.IntN(len(awkward))]
	default:
		f.fillByKind(v)
	}
}

func (f filler) fillByKind(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0))
		f.fill(v.Index(1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, key := range awkward {
			item := reflect.New(v.Type().Elem()).Elem()
			f.fill(item)
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
		}
	case reflect.String:
		v.SetString(awkward[f.IntN(len(awkward))])
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(f.Int64N(1 << 31))
	}
}

func TestCanonicalAgreesWithTheLibraryAndComesBack(t *testing.T) {
	f := filler{Rand: rand.New(rand.NewPCG(3, 4))}
	for _, sample := range []any{
		record.Entry{}, record.Manifest{}, record.Plan{}, record.Link{}, record.Snapshot{}, record.Row{}, record.Token{}, record.Stop{}, record.Pins{},
	} {
		for round := range 100 {
			value, back := reflect.New(reflect.TypeOf(sample)), reflect.New(reflect.TypeOf(sample)).Interface()
			f.gaps = round % 10
			f.fill(value.Elem())
			got := record.Canonical(value.Interface())
			want, err := json.Marshal(value.Interface())
			if err == nil {
				want, err = record.Canonicalize(want)
			}
			if err != nil || string(got) != string(want) {
				t.Fatalf("%T (%v):\n got %s\nwant %s", sample, err, got, want)
			}
			if err := json.Unmarshal(got, back); err != nil || string(record.Canonical(back)) != string(got) {
				t.Fatalf("%T does not come back as it was written (%v): %s", sample, err, got)
			}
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
