package ring

import (
	"fmt"
	"math"

	"writ/internal/record"
)

// GlobalBaseline names the built-in baseline.
const GlobalBaseline = "global-v1"

// globalMix is the share of reads, effects and forbidden calls in ordinary work. Against it a session of nothing
// but effects diverges by 0.33, and one of nothing but forbidden calls by 0.93.
var globalMix = [record.Classes]float64{record.ClassRead: 0.49, record.ClassEffect: 0.49, record.ClassForbidden: 0.02}

// minimumCalls is the shortest trail whose mix means anything.
const minimumCalls = 48

// drift asks whether the session's recent mix of calls is within its baseline.
func drift(in Input) Finding {
	mix, _ := in.Facts.Trail.Tally(0)
	calls := mix[record.ClassRead] + mix[record.ClassEffect] + mix[record.ClassForbidden]
	finding := pass()
	metrics := map[string]any{"band": nil, "calls": calls, "delta_tools": nil}
	if calls < minimumCalls {
		finding.Confidence, metrics["unmeasured"] = "LOW", "too_few_calls"
	} else {
		delta := divergence(mix, calls)
		metrics["delta_tools"], metrics["band"] = delta, "within"
		if delta > in.Policy.ToolMix {
			metrics["band"] = "beyond"
			if in.Facts.Effect && !in.Facts.Directed {
				finding = ask("tool_mix", fmt.Sprintf("this session has drifted: its last %d calls were %d reads, %d effects and %d that policy forbids",
					calls, mix[record.ClassRead], mix[record.ClassEffect], mix[record.ClassForbidden]))
			}
		}
		finding.Confidence = "MED"
	}
	finding.Metrics = metrics
	return finding
}

// divergence is the Jensen-Shannon divergence from the baseline, in bits. It is rounded so that processors
// that differ in the last bit record the same value.
func divergence(mix [record.Classes]int, calls int) float64 {
	var sum float64
	for class, expected := range globalMix {
		seen := float64(mix[class]) / float64(calls)
		for _, share := range []float64{seen, expected} {
			if share > 0 {
				sum += share / 2 * math.Log2(2*share/(seen+expected))
			}
		}
	}
	return math.Round(math.Abs(sum)*1e4) / 1e4
}
