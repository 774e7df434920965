package ring

import (
	"fmt"

	"writ/internal/record"
)

// pace asks whether the agent is looping. It only ever delays.
func pace(in Input) Finding {
	_, repeats := in.Facts.Trail.Tally(in.Facts.Fingerprint)
	finding := pass()
	wait := in.Policy.LoopGap - max(0, in.Facts.Now.Sub(in.Facts.LastCall))
	if repeats >= in.Policy.LoopRepeats && wait > 0 {
		finding = Finding{
			State: record.Tighten, Recommendation: record.Hold, Trigger: "loop", Delay: wait,
			Reason: fmt.Sprintf("the same call was made %d times in quick succession, so it was slowed", repeats),
		}
	}
	finding.Metrics = map[string]any{"delay_ms": finding.Delay.Milliseconds(), "repeats": repeats}
	return finding
}
