package config

import (
	"fmt"
	"reflect"
	"slices"

	"writ/internal/record"
	"writ/internal/spelling"
)

// Declare holds the facts that a ticket must state and that only an operator knows.
type Declare struct {
	Locale            string   `yaml:"locale"`
	DataResidency     string   `yaml:"data_residency"`
	Strictness        string   `yaml:"strictness"`
	DataClasses       []string `yaml:"data_classes"`
	MinimisationBasis string   `yaml:"minimisation_basis"`
	Retention         string   `yaml:"retention"`
	AffectedParties   []string `yaml:"affected_parties"`
	// Required names the keys above whose default leaves a ticket incomplete.
	Required []string `yaml:"required"`
}

var declaredByDefault = Declare{
	Locale: record.Undeclared, DataResidency: record.Undeclared, Strictness: "DEFAULT_STRICT", DataClasses: []string{record.Undeclared},
	MinimisationBasis: "only what the call itself carries", Retention: "RET-default", AffectedParties: []string{record.Undeclared},
}

func (d *Declare) validate() error {
	known := slices.DeleteFunc(keysOf(reflect.TypeFor[Declare]()), func(key string) bool { return key == "required" })
	for _, key := range d.Required {
		if !slices.Contains(known, key) {
			return fmt.Errorf("required: unknown key %q%s", key, spelling.Hint(key, known))
		}
	}
	return nil
}

// Missing lists the required keys that are not set.
func (d Declare) Missing() []string {
	return slices.DeleteFunc(slices.Clone(d.Required), func(key string) bool {
		field, _ := fieldFor(reflect.TypeFor[Declare](), key)
		return !reflect.ValueOf(d).FieldByIndex(field.Index).IsZero()
	})
}

// WithDefaults fills in what is not set.
func (d Declare) WithDefaults() Declare {
	full := declaredByDefault
	overlay(&full, &d)
	return full
}
