package ledger

import (
	"writ/internal/record"
)

// transaction applies the commits of one batch in turn, so each sees what those before it stored.
type transaction struct {
	sql   *statements
	heads map[string]*head
}

// head is the end of a session's chain.
type head struct {
	watermark, lastEntry int64
	stateHash            []byte
	trail                record.Trail
	lastCall             int64
	moved                bool
}

var authoritySession = packSession(record.AuthoritySession)

func (tx *transaction) head(session string) (*head, error) {
	if h := tx.heads[session]; h != nil {
		return h, nil
	}
	h := new(head)
	tx.heads[session] = h
	return h, tx.sql.one(`
		SELECT coalesce(s.watermark, 0), s.state_hash, s.trail, coalesce(s.last_call, 0),
			coalesce((SELECT max(watermark) FROM entries WHERE session = wanted.session), 0)
		FROM (SELECT CAST(? AS TEXT) AS session) wanted LEFT JOIN sessions s ON s.session = wanted.session`,
		session, &h.watermark, &h.stateHash, (*[]byte)(&h.trail), &h.lastCall, &h.lastEntry)
}

func (tx *transaction) look(p *pending) (*Seen, error) {
	authority, err := tx.head(authoritySession)
	if err != nil {
		return nil, err
	}
	seen := &Seen{Epoch: authority.watermark, Appends: make([]Position, len(p.Appends)), Spent: make([]int64, len(p.Charges))}
	for i, a := range p.Appends {
		h, err := tx.head(p.encoded[i].session)
		if err != nil {
			return nil, err
		}
		seen.Appends[i] = Position{Watermark: h.watermark, LastEntry: h.lastEntry}
		if a.Entry.Step > 1 { // a first step is guarded by its id being new
			if seen.Appends[i].Step, err = tx.sql.step(a.Entry.Action); err != nil {
				return nil, err
			}
		}
	}
	for i, charge := range p.Charges {
		if seen.Spent[i], err = tx.sql.spent(charge.Account); err != nil {
			return nil, err
		}
	}
	seen.Claims, err = tx.sql.claimed(p.Claims)
	return seen, err
}

func (tx *transaction) store(p *pending) error {
	for i, a := range p.Appends {
		if err := tx.append(a, p.encoded[i]); err != nil {
			return err
		}
	}
	for _, claim := range p.Claims {
		err := tx.sql.exec("INSERT INTO claims VALUES (?, ?) ON CONFLICT (claim) DO UPDATE SET action = excluded.action", claim[:], p.Appends[0].Entry.Action)
		if err != nil {
			return err
		}
	}
	for _, c := range p.Charges {
		err := tx.sql.exec("INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT (account, slice_end) DO UPDATE SET amount = spending.amount + excluded.amount",
			c.Account.Name, c.Account.sliceEnd(), c.Amount)
		if err != nil {
			return err
		}
	}
	for _, letter := range p.Letters {
		if err := tx.post(letter); err != nil {
			return err
		}
	}
	for digest, body := range p.Documents {
		if err := tx.sql.exec("INSERT INTO documents VALUES (?, ?) ON CONFLICT (digest) DO NOTHING", string(digest), []byte(body)); err != nil {
			return err
		}
	}
	return nil
}

func (tx *transaction) append(a Append, encoded encodedAppend) error {
	h, e := tx.heads[encoded.session], a.Entry
	link := record.Link{Session: a.Session, Watermark: max(h.watermark, h.lastEntry) + 1, Entry: encoded.digest, Prev: unpackDigest(h.stateHash)}
	h.watermark, h.lastEntry, h.stateHash, h.moved = link.Watermark, link.Watermark, packDigest(link.Sum()), true
	if a.Mark != nil {
		h.trail, h.lastCall = h.trail.Then(a.Mark), e.Time.UnixMicro()
	}
	err := tx.sql.exec("INSERT INTO entries (session, watermark, action, step, state_hash, body, payloads) VALUES (?, ?, ?, ?, ?, ?, ?)",
		encoded.session, link.Watermark, e.Action, e.Step, h.stateHash, encoded.body, encoded.payloads)
	if err != nil {
		return err
	}
	for _, s := range e.Settings {
		err := tx.sql.exec("INSERT INTO settings VALUES (?, ?, ?, ?) ON CONFLICT (kind, name) DO UPDATE SET epoch = excluded.epoch, value = excluded.value",
			s.Kind, s.Name, link.Watermark, record.Canonical(s.Value))
		if err != nil {
			return err
		}
	}
	if a.Action == nil {
		return nil
	}
	s := Summarise(a.Action)
	if e.Step == 1 {
		return tx.sql.exec("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			s.ID, s.Step, string(s.Status), bit(s.Open), bit(s.Effect), s.Tool, packSession(s.Session), s.Opened.UnixMicro())
	}
	return tx.sql.exec("UPDATE actions SET step = ?, status = ?, unsettled = ?, effect = ? WHERE id = ?", s.Step, string(s.Status), bit(s.Open), bit(s.Effect), s.ID)
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (tx *transaction) storeHeads() error {
	for session, h := range tx.heads {
		if !h.moved {
			continue
		}
		err := tx.sql.exec(`INSERT INTO sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (session) DO UPDATE
			SET watermark = excluded.watermark, state_hash = excluded.state_hash, trail = excluded.trail, last_call = excluded.last_call`,
			session, h.watermark, h.stateHash, []byte(h.trail), h.lastCall)
		if err != nil {
			return err
		}
	}
	return nil
}
