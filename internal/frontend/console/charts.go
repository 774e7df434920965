package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"writ/internal/index"
)

const (
	day = 24 * time.Hour
	// mostBars bounds a ranking.
	mostBars = 12
)

// span is a stretch of time that ends now, cut into columns.
type span struct {
	Name        string
	grain, step time.Duration
	columns     int
}

var spans = []span{{"hour", index.Minutely, time.Minute, 60}, {"day", index.Hourly, time.Hour, 24}, {"week", index.Hourly, 6 * time.Hour, 28}, {"month", index.Hourly, day, 30}}

// chart has either columns over time, or a bar for each label. Lengths are percentages.
type chart struct {
	Title, Note string
	From        time.Time
	Peak        int64
	Blocks      []block
	Legend      []bar
	Bars        []bar
}

type block struct {
	X, Y, Width, Height float64
	Series              int
	Label               string
}

type bar struct {
	Label, Value string
	Length       float64
}

type dashboard struct {
	Spans  []span
	Span   string
	Charts []chart
	Behind int64
}

// tallies are those of one span, by metric.
type tallies struct {
	span
	from time.Time
	of   map[index.Metric][]index.Tally
}

func (v visit) charts() (any, error) {
	x, behind, err := v.indexer.fresh()
	if err != nil {
		return nil, err
	}
	t := tallies{span: spans[1], of: map[index.Metric][]index.Tally{}}
	if i := slices.IndexFunc(spans, func(s span) bool { return s.Name == v.form.Get("span") }); i >= 0 {
		t.span = spans[i]
	}
	t.from = time.Now().Truncate(t.step).Add(-time.Duration(t.columns-1) * t.step)
	all, err := x.Tallies(t.grain, t.from)
	for _, tally := range all {
		t.of[tally.Metric] = append(t.of[tally.Metric], tally)
	}
	charts := []chart{
		t.overTime("Calls, refusals and halts", series{"calls", index.Calls}, series{"refusals", index.Blocks}, series{"halts", index.Halts}),
		t.overTime("Tickets", series{"revisions written", index.Tickets}),
		t.durations("Latency of effects", index.Latency),
		t.durations("Waiting for people", index.Waiting),
		t.ranking("Reasons for blocks", index.Blocks),
		t.ranking("Irreversibility", index.Irreversibility),
		t.approvedAnyway(v.ruleNames()),
	}
	if len(t.of[index.Drift]) > 0 {
		charts = append(charts, t.ranking("Drift bands", index.Drift))
	}
	return dashboard{spans, t.Name, charts, behind}, err
}

func (v visit) ruleNames() map[string]string {
	names := map[string]string{}
	for _, rule := range v.node.Config.Current().Rules {
		names[rule.Compiled.ID] = rule.Compiled.Where
	}
	return names
}

type series struct {
	name   string
	metric index.Metric
}

// overTime draws each series in front of the one before, and narrower, as a refusal is also a call.
func (t tallies) overTime(title string, all ...series) chart {
	c, counts := chart{Title: title, From: t.from}, make([][]int64, len(all))
	for i, s := range all {
		counts[i] = make([]int64, t.columns)
		var total int64
		for _, tally := range t.of[s.metric] {
			counts[i][min(int(tally.Start.Sub(t.from)/t.step), t.columns-1)] += tally.Count
			total += tally.Count
		}
		c.Peak, c.Legend = max(c.Peak, slices.Max(counts[i])), append(c.Legend, bar{Label: s.name, Value: fmt.Sprint(total)})
	}
	pitch := 100 / float64(t.columns)
	for i, s := range all {
		width := pitch * (0.8 - 0.24*float64(i))
		for column, count := range counts[i] {
			if height := max(percent(count, c.Peak), 1.5); count > 0 {
				c.Blocks = append(c.Blocks, block{pitch*(float64(column)+0.5) - width/2, 100 - height, width, height, i, fmt.Sprint(count, " ", s.name)})
			}
		}
	}
	return c
}

func percent(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func (t tallies) byLabel(metric index.Metric) (counts map[string]int64, most int64) {
	counts = map[string]int64{}
	for _, tally := range t.of[metric] {
		counts[tally.Label] += tally.Count
		most = max(most, counts[tally.Label])
	}
	return counts, most
}

func commonest(counts map[string]int64) []string {
	labels := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return labels[:min(len(labels), mostBars)]
}

func (t tallies) ranking(title string, metric index.Metric) chart {
	c := chart{Title: title}
	counts, most := t.byLabel(metric)
	for _, label := range commonest(counts) {
		c.Bars = append(c.Bars, bar{words(label), fmt.Sprint(counts[label]), percent(counts[label], most)})
	}
	return c
}

func (t tallies) durations(title string, metric index.Metric) chart {
	c := chart{Title: title}
	counts, most := t.byLabel(metric)
	millis := func(label string) float64 {
		bound, _ := strconv.ParseFloat(label, 64) // the index wrote it
		return bound
	}
	for _, label := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(millis(a), millis(b)) }) {
		c.Bars = append(c.Bars, bar{"under " + roughly(millis(label)), fmt.Sprint(counts[label]), percent(counts[label], most)})
	}
	var count, total float64
	for _, tally := range t.of[metric] {
		count, total = count+float64(tally.Count), total+tally.Total
	}
	if count > 0 {
		c.Note = fmt.Sprintf("%s on average, %s in all", roughly(total/count), roughly(total))
	}
	return c
}

func roughly(millis float64) string {
	switch {
	case millis < 1000:
		return fmt.Sprintf("%.0f ms", millis)
	case millis < 120_000:
		return fmt.Sprintf("%.1f s", millis/1000)
	case millis < 7_200_000:
		return fmt.Sprintf("%.1f min", millis/60_000)
	}
	return fmt.Sprintf("%.1f h", millis/3_600_000)
}

func (t tallies) approvedAnyway(ruleNames map[string]string) chart {
	c := chart{Title: "Asks that were approved anyway", Note: "per rule and tool"}
	asks, _ := t.byLabel(index.Asks)
	approved, _ := t.byLabel(index.Approved)
	for _, label := range commonest(asks) {
		asker, tool, _ := strings.Cut(label, " ")
		c.Bars = append(c.Bars, bar{tool + " · " + cmp.Or(ruleNames[asker], asker), fmt.Sprint(approved[label], " of ", asks[label]), percent(approved[label], asks[label])})
	}
	return c
}
