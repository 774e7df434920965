package api

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"writ/internal/config"
	"writ/internal/ledger"
	"writ/internal/record"
	"writ/internal/ring"
)

// Bounds on a page: of lines, and of whole actions by count and by the size of their payloads.
const (
	defaultLines = 1000
	MaxLines     = 10_000
	pageActions  = 100
	pageBytes    = 8 << 20
)

// Statuses are those that an action can have.
var Statuses = []record.Status{
	record.StatusPending, record.StatusApproved, record.StatusDenied, record.StatusExpired, record.StatusRunning,
	record.StatusDone, record.StatusFailed, record.StatusUnknown, record.StatusUndone,
}

// Page is a list, or part of one.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero" jsonschema:"the cursor of the next page; the list goes on while there is one, even after an empty page"`
}

// Position is a place in a list.
type Position struct {
	Cursor string `json:"-" query:"cursor" jsonschema:"the next of the page before"`
}

func (p *Position) moveTo(next string) { p.Cursor = next }

// All yields every item of a list, holding one page at a time.
func All[In, T any, P interface {
	*In
	moveTo(string)
}](ctx context.Context, c *Client, list Verb[In, Page[T]], in In) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			page, err := list.Do(ctx, c, in)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			P(&in).moveTo(page.Next)
		}
	}
}

// Query selects actions.
type Query struct {
	Position
	Status    record.Status `json:"-" query:"status"`
	Tool      string        `json:"-" query:"tool" jsonschema:"a glob over SERVER.TOOL"`
	Principal string        `json:"-" query:"principal"`
	Session   string        `json:"-" query:"session"`
	Since     string        `json:"-" query:"since" jsonschema:"an RFC 3339 time"`
	Effects   bool          `json:"-" query:"effects" jsonschema:"leave out reads"`
	Newest    bool          `json:"-" query:"newest" jsonschema:"list the newest first"`
	Preview   bool          `json:"-" query:"preview" jsonschema:"give the start of each action's arguments"`
	Limit     int           `json:"-" query:"limit" jsonschema:"the most lines in a page: 1,000 by default, and up to 10,000"`
}

func (q Query) check() (since time.Time, err error) {
	if q.Status != "" && !slices.Contains(Statuses, q.Status) {
		return since, invalid("the status %.40q is none of %s", q.Status, Statuses)
	}
	if q.Limit < 0 || q.Limit > MaxLines {
		return since, invalid("the limit must be from 1 to %d", MaxLines)
	}
	if q.Since != "" {
		if since, err = time.Parse(time.RFC3339, q.Since); err != nil {
			return since, invalid("since must be a time such as 2027-01-31T09:00:00Z")
		}
	}
	if err := config.CheckToolGlob(cmp.Or(q.Tool, "*")); err != nil {
		return since, invalid("%v", err)
	}
	return since, nil
}

// Log lists actions, reads included.
var Log = declare(route{"log", "GET", "/v1/actions", everyone, "List actions, oldest first"},
	func(ctx context.Context, c caller, q Query) (page Page[Line], _ error) {
		since, err := q.check()
		if err != nil {
			return page, err
		}
		filter := ledger.Filter{
			Effect: q.Effects, Status: q.Status, Principal: q.Principal, Session: q.Session, Newest: q.Newest, Limit: cmp.Or(q.Limit, defaultLines),
		}
		switch cursor := q.Cursor; {
		case cursor == "":
			c.Engine.Recover(ctx, c.by, false)
		case q.Newest:
			filter.Before = cursor
		default:
			filter.After = cursor
		}
		summaries, err := c.Engine.List(c.by, filter)
		if err != nil {
			return page, err
		}
		if q.Newest {
			slices.Reverse(summaries)
		}
		page.Items = make([]Line, 0, len(summaries))
		for _, s := range summaries {
			if s.Opened.Before(since) || q.Tool != "" && !ring.Matches(q.Tool, s.Tool) {
				continue
			}
			line := lineOf(s)
			if q.Preview {
				a, err := c.Ledger.Action(s.ID)
				if err != nil {
					return page, err
				}
				line.Preview = previewed(a).Preview
			}
			page.Items = append(page.Items, line)
		}
		if len(summaries) == filter.Limit {
			page.Next = summaries[len(summaries)-1].ID
		}
		return page, nil
	})

// Pending lists what awaits a person.
var Pending = declare(route{"pending", "GET", "/v1/pending", everyone, "List held actions, unknown outcomes and open incidents"},
	func(ctx context.Context, c caller, in Position) (page Page[Action], _ error) {
		if in.Cursor == "" {
			c.Engine.Recover(ctx, c.by, true)
		}
		open, err := c.Engine.List(c.by, ledger.Filter{Open: true, After: in.Cursor, Limit: pageActions})
		if err != nil {
			return page, err
		}
		size := 0
		for i, s := range open {
			a, err := c.Ledger.Action(s.ID)
			if err != nil {
				return page, err
			}
			if a.Status == record.StatusPending || a.Incident != nil {
				action, err := c.describe(a, nil)
				if err != nil {
					return page, err
				}
				page.Items = append(page.Items, action)
			}
			for _, payload := range a.Payloads {
				size += len(payload.Bytes)
			}
			if i == pageActions-1 || size > pageBytes {
				page.Next = s.ID
				break
			}
		}
		return page, nil
	})
