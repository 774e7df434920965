package console

import (
	"cmp"
	"maps"
	"net/url"
	"time"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/index"
	"writ/internal/record"
)

const pageLength = 50

type results struct {
	Form     url.Values
	Statuses []record.Status
	Rows     []row
	// Older is the query for the next page.
	Older  string
	Behind int64
	MayAct bool
}

// search also gathers a timeline, which is a search for one session.
func (v visit) search() (any, error) {
	from, fromErr := v.moment("from")
	to, toErr := v.moment("to")
	x, behind, err := v.indexer.fresh()
	if err = cmp.Or(fromErr, toErr, err); err != nil {
		return nil, err
	}
	found, err := x.Search(index.Query{
		Name: v.typed("name"), Tool: v.typed("tool"), Principal: v.typed("principal"), Session: v.form.Get("session"), From: from, To: to,
		Status: record.Status(v.form.Get("status")), EffectsOnly: v.form.Has("effects"), Before: v.form.Get("before"), Limit: pageLength + 1,
	})
	if err != nil {
		return nil, err
	}
	page := results{Form: v.form, Statuses: api.Statuses, Behind: behind, MayAct: v.mayAct()}
	if len(found) > pageLength {
		found = found[:pageLength]
		older := maps.Clone(v.form)
		older.Set("before", found[pageLength-1].ID)
		page.Older = "?" + older.Encode()
	}
	page.Rows, err = v.rows(found)
	return page, err
}

func (v visit) moment(name string) (t time.Time, err error) {
	if given := v.typed(name); given != "" {
		if t, err = time.Parse(time.RFC3339, given); err != nil {
			err = engine.Errorf(engine.ErrInvalid, "%q must be a time such as 2027-01-31T09:00:00Z", name)
		}
	}
	return t, err
}
