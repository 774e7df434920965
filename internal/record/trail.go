package record

// TrailLength is how many of a session's latest calls the drift and pace rings see.
const TrailLength = 64

// Class is a kind of call, for the purpose of measuring a session's tool mix.
type Class byte

// The classes.
const (
	ClassRead Class = iota
	ClassEffect
	ClassForbidden
	Classes
)

// Trail is a session's latest calls, oldest first: for each, its class and two bytes of a fingerprint.
type Trail []byte

const markSize = 3

// Mark returns the trail of a single call.
func Mark(class Class, fingerprint uint16) Trail {
	return Trail{byte(class), byte(fingerprint >> 8), byte(fingerprint)}
}

// Then returns the trail with more calls added, and the oldest dropped.
func (t Trail) Then(more Trail) Trail {
	t = append(t[:len(t):len(t)], more...)
	return t[max(0, len(t)-TrailLength*markSize):]
}

// Tally counts the calls of each class, and those with the given fingerprint.
func (t Trail) Tally(fingerprint uint16) (mix [Classes]int, same int) {
	for ; len(t) >= markSize; t = t[markSize:] {
		mix[Class(t[0])%Classes]++
		if uint16(t[1])<<8|uint16(t[2]) == fingerprint {
			same++
		}
	}
	return mix, same
}
