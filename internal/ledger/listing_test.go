package ledger

import (
	"errors"
	"fmt"
	"strings"

	"writ/internal/record"
)

func listingsFilter(s store) {
	l := s.open()
	effect := opening("b2", record.Session{Principal: "Ann", Name: "s_1"}, record.EventHeld)
	effect.Action.Operation = &record.Operation{}
	closed := opening("d1", record.Session{Principal: "zoë", Name: "日本"}, record.EventHeld)
	closed.Action.Call.Tool = "mail"
	s.must(l.Commit(commitOf(
		opening("c3", record.Session{Principal: "anna", Name: "xs_1"}, record.EventRead), effect, closed,
		opening("a1", record.Session{Principal: "ann", Name: "S_1"}, record.EventHeld),
	)))
	s.must(l.Commit(commitOf(following(closed, record.EventRejected))))
	for filter, want := range map[Filter]string{
		{}: "a1 b2 c3 d1", {Open: true}: "a1 b2", {Effect: true}: "b2", {Status: record.StatusDenied}: "d1", {Tool: "bank.mail"}: "d1",
		{Principal: "ann"}: "a1", {Principal: "an"}: "", {Principal: "zoë", Session: "日本"}: "d1",
		{Session: "s_1"}: "b2", {Session: "s%"}: "", {Session: "longer than any session"}: "",
		{Suffix: "1"}: "a1 d1", {Suffix: "_"}: "", {Suffix: "%"}: "", {Suffix: `\`}: "",
		{After: "a1", Before: "d1"}: "b2 c3", {Limit: 2}: "a1 b2", {Limit: 2, Newest: true}: "c3 d1",
	} {
		if filter.Limit == 0 {
			filter.Limit = 10
		}
		var ids []string
		for _, line := range ok(l.List(filter)) {
			ids = append(ids, line.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			s.Errorf("%+v lists %q, want %q", filter, got, want)
		}
	}
	s.same(ok(l.List(Filter{Effect: true, Limit: 1})), []Summary{Summarise(effect.Action)})
}

func listingsPage(s store) {
	const total = 1001
	l, c := s.open(), commitOf()
	for i := range total {
		c.Appends = append(c.Appends, opening(fmt.Sprintf("%04d", i), session, record.EventRead))
	}
	s.must(l.Commit(c))
	visited := 0
	s.must(l.Each(Filter{}, func(line Summary) error {
		s.same(line.ID, fmt.Sprintf("%04d", visited))
		visited++
		return nil
	}))
	s.same(visited, total)
	s.same(l.Each(Filter{}, func(Summary) error { return errRefused }), errRefused)
}

func snapshotStandsStill(s store) {
	l := s.open()
	s.must(l.Commit(commitOf(opening("a", session, record.EventRead))))
	s.must(l.Snapshot(func(then *Ledger) error {
		s.same(len(stored(then)), 1)
		s.must(l.Commit(commitOf(opening("b", session, record.EventRead))))
		s.same([]int{len(stored(then)), len(ok(then.List(Filter{Limit: 9}))), len(stored(l))}, []int{1, 1, 2})
		return nil
	}))
}

func damageIsReported(s store) {
	l := s.open()
	for id, damage := range map[string]string{
		"cut":     "UPDATE entries SET body = substr(body, 1, 9) WHERE action = 'cut' AND step = 2",
		"padded":  "UPDATE entries SET payloads = state_hash WHERE action = 'padded'",
		"missing": "DELETE FROM entries WHERE action = 'missing' AND step = 1",
	} {
		held := opening(id, session, record.EventHeld)
		s.must(l.Commit(commitOf(held, following(held, record.EventApproved))))
		ok(l.db.Exec(damage))
		if _, err := l.Action(id); err == nil || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "writ verify") {
			s.Errorf("%s: got %v", id, err)
		}
	}
}
