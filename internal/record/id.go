package record

import "time"

// An action's id is ten digits of time and eight random ones, in Crockford's base 32, so ids sort by time.
const (
	IDDigits      = "0123456789abcdefghjkmnpqrstvwxyz"
	IDLength      = 18
	ShortIDLength = 8
	// IDTick is the resolution of the time in an id.
	IDTick = 16 * time.Microsecond
)

// IDAt returns the start that ids made at a time have.
func IDAt(t time.Time) string {
	var digits [IDLength - ShortIDLength]byte
	for i, ticks := len(digits)-1, max(0, t.UnixMicro()/IDTick.Microseconds()); i >= 0; i, ticks = i-1, ticks/32 {
		digits[i] = IDDigits[ticks%32]
	}
	return string(digits[:])
}

// ShortID returns the form of an id that lists show: its random digits.
func ShortID(id string) string { return id[max(0, len(id)-ShortIDLength):] }
