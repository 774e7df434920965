package simulation

import (
	"flag"
	"log/slog"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
)

// episodeSteps is how long one ledger is used. Each episode has its own seed, so a failure replays quickly.
const episodeSteps = 4000

const quickSteps = 8 * episodeSteps

var (
	firstSeed   = flag.Uint64("seed", 1, "the seed of the first episode")
	totalSteps  = flag.Int("steps", quickSteps, "how many steps to take, rounded up to whole episodes")
	diaryLength = flag.Int("diary", 200, "how many lines to show of what led to a failure")
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func play(t *testing.T, seed uint64, prepare ...func(*world)) (w *world) {
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(t, seed)
		for _, change := range prepare {
			change(w)
		}
		w.run()
	})
	return w
}

func TestPromisesHold(t *testing.T) { checkPromises(t, *firstSeed, *totalSteps) }

func checkPromises(t *testing.T, seed uint64, steps int) {
	tally := map[string]int{}
	for left := steps; left > 0; seed, left = seed+1, left-episodeSteps {
		m := play(t, seed).model
		if m.broken != nil {
			t.Errorf("-seed %d -steps %d broke %q: %s", seed, episodeSteps, m.broken.promise, m.broken.detail)
		}
		for what, count := range m.tally {
			tally[what] += count
		}
	}
	t.Log(tally)
	for _, what := range []string{"effects", "approved effects", "crashes", "unknown", "undone", "expired", "denied", "answers replayed"} {
		if tally[what] == 0 && steps >= quickSteps {
			t.Errorf("the run met no case of %q, so it proves little", what)
		}
	}
}

func TestASeedRepeats(t *testing.T) {
	first, second := play(t, *firstSeed).diary, play(t, *firstSeed).diary
	for i := range min(len(first), len(second)) {
		if first[i] != second[i] {
			t.Fatalf("the runs part at line %d:\n%q\n%q", i, first[max(0, i-5):i+1], second[i])
		}
	}
	if !slices.Equal(first, second) {
		t.Fatal("one run was longer")
	}
}
