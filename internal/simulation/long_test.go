//go:build outside

package simulation

import "testing"

// It needs no outside program, only more time than the quick tests should take.
func TestPromisesHoldAtLength(t *testing.T) { checkPromises(t, 100, 60*episodeSteps) }
