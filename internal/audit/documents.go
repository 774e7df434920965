package audit

import (
	"errors"

	"github.com/go-json-experiment/json"

	"writ/internal/ledger"
	"writ/internal/record"
)

// checkDocument holds a stored text against the digest that names it.
func (v *verifier) checkDocument(kind string, digest record.Digest, matches func(text []byte) bool) error {
	text, err := v.ledger.Document(digest)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		v.fault("the %s %s is missing", kind, digest)
	case err != nil:
		return err
	case !matches(text):
		v.fault("the %s %s was altered", kind, digest)
	}
	return nil
}

func (v *verifier) checkManifests() (err error) {
	for digest := range v.manifests {
		err = errors.Join(err, v.checkDocument("manifest", digest, func(text []byte) bool {
			var m record.Manifest
			return json.Unmarshal(text, &m, json.RejectUnknownMembers(true)) == nil && m.Digest == digest && m.Sum() == digest
		}))
	}
	return err
}

func (v *verifier) checkPins(s record.Setting) (err error) {
	var pins record.Pins
	_ = json.Unmarshal(s.Value, &pins) // checkSettings reports a value that was altered
	for name, pin := range pins.Tools {
		for _, digest := range []record.Digest{pin.Definition, pin.Offered} {
			if digest != "" {
				err = errors.Join(err, v.checkDocument("definition of "+name, digest, func(text []byte) bool {
					sum, err := record.SumDefinition(text)
					return err == nil && sum == digest
				}))
			}
		}
	}
	return err
}
