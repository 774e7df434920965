package api

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a span of time written as in "90s", "12h" or "30d". It also serves as a flag's value.
type Duration time.Duration

// Set parses a duration that is not negative.
func (d *Duration) Set(text string) error {
	span, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		span = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || span < 0 {
		return fmt.Errorf("%.40q is not a duration such as 90s, 12h or 30d", text)
	}
	*d = Duration(span)
	return nil
}

func (d Duration) String() string {
	if d == 0 {
		return "0"
	}
	return time.Duration(d).String()
}

// Type names the value in a command's help.
func (Duration) Type() string { return "duration" }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }
