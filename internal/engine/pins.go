package engine

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/adapter"
	"writ/internal/record"
	"writ/internal/ring"
)

// Offer is a server's tools, as one principal may see them.
type Offer struct {
	Tools []adapter.Tool
	// Withheld are the tools whose definitions a person has yet to accept.
	Withheld map[string]record.Standing
	// Repeats says that a call to some tool could be held back as a repeat, so that writ_repeat can apply.
	Repeats bool
}

// Tools lists a server's tools afresh. The first sight of a target pins them.
func (e *Engine) Tools(ctx context.Context, by Principal, server string, via adapter.Adapter) (Offer, error) {
	offer, target := Offer{Withheld: map[string]record.Standing{}}, e.targetID(via)
	listing, err := via.Tools(ctx, true)
	if err == nil {
		err = e.sight(server, via, listing, false)
	}
	if err != nil {
		return offer, err
	}
	v, err := e.current()
	if err != nil {
		return offer, err
	}
	for _, listed := range listing.Tools {
		if listed.Builtin || v.withinCeiling(by, record.ToolName(server, listed.Name)) != nil {
			continue
		}
		if t := e.tool(v, server, target, listed); t.standing != record.Pinned {
			offer.Withheld[listed.Name] = t.standing
		} else {
			offer.Tools, offer.Repeats = append(offer.Tools, listed), offer.Repeats || t.manifest.HasEffect() && !t.manifest.Repeatable
		}
	}
	return offer, nil
}

// Epoch returns the authority epoch. When it moves, the tools on offer may have changed.
func (e *Engine) Epoch() (int64, error) {
	glance, err := e.Ledger.Glance(record.AuthoritySession)
	return glance.Epoch, err
}

// sight pins a target's tools if it has none, and otherwise notes those that differ from their pins.
func (e *Engine) sight(server string, via adapter.Adapter, listing *adapter.Listing, unvouched bool) error {
	target := e.targetID(via)
	return e.amend("", func(v *view) (change amendment, _ error) {
		old := v.pins[target]
		pins := record.Pins{Server: server, Dir: via.Target().Dir, Tools: map[string]record.Pin{}}
		maps.Copy(pins.Tools, old.Tools)
		change.documents = record.Documents{}
		for _, listed := range listing.Tools {
			pin := pins.Tools[listed.Name]
			switch {
			case listed.Builtin:
				continue
			case len(old.Tools) == 0 || unvouched && pin.Definition == "":
				pin = record.Pin{Definition: listed.Digest, Revision: 1, Unvouched: unvouched}
			case pin.Definition == listed.Digest:
				pin.Offered = ""
			case pin.Offered != listed.Digest:
				pin.Offered = listed.Digest
				name := record.ToolName(server, listed.Name)
				slog.Warn("a tool is withheld from the agent; "+ring.AcceptCommand(name)+" shows why and releases it", "tool", name, "definition", pin.Standing(listed.Digest))
			}
			if pin != pins.Tools[listed.Name] {
				pins.Tools[listed.Name], change.documents[listed.Digest] = pin, listed.Definition
			}
		}
		if len(change.documents) > 0 {
			change.settings = []record.Setting{setting(record.KindPin, target, pins)}
		}
		return change, nil
	})
}

// PinnedTool is one line of `writ tools`.
type PinnedTool struct {
	Tool   string          `json:"tool"`
	Target string          `json:"target"`
	Status record.Standing `json:"status"`
	// Effect is "read" or "write", as writ treats the tool.
	Effect string `json:"effect"`
	// Unvouched says that an agent registered the tool, so its annotations count only once it is accepted.
	Unvouched bool `json:"unvouched,omitzero"`
	// Definition is the pinned one, and Offered the one that awaits a person.
	Definition    jsontext.Value `json:"definition"`
	Offered       jsontext.Value `json:"offered,omitzero"`
	OfferedDigest record.Digest  `json:"offered_digest,omitzero"`
}

// Pins lists every tool that writ has seen and the principal's token covers.
func (e *Engine) Pins(by Principal) ([]PinnedTool, error) {
	v, err := e.current()
	if err != nil {
		return nil, err
	}
	var list []PinnedTool
	for target, pins := range v.pins {
		for name, pin := range pins.Tools {
			line := PinnedTool{Tool: record.ToolName(pins.Server, name), Target: target, Effect: "read", Unvouched: pin.Unvouched, OfferedDigest: pin.Offered}
			if line.Status = pin.Standing(cmp.Or(pin.Offered, pin.Definition)); v.withinCeiling(by, line.Tool) != nil {
				continue
			}
			listed, err := e.pinnedTool(name, cmp.Or(pin.Definition, pin.Offered))
			if pin.Definition != "" {
				line.Definition = listed.Definition
			}
			if err == nil && pin.Offered != "" && by.Role != record.Agent {
				line.Offered, err = e.Ledger.Document(pin.Offered)
			}
			if err != nil {
				return nil, err
			}
			if e.tool(v, pins.Server, target, listed).manifest.HasEffect() {
				line.Effect = "write"
			}
			list = append(list, line)
		}
	}
	slices.SortFunc(list, func(a, b PinnedTool) int { return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Target, b.Target)) })
	return list, nil
}

func (e *Engine) pinnedTool(name string, digest record.Digest) (adapter.Tool, error) {
	text, err := e.Ledger.Document(digest)
	return adapter.Tool{Name: name, Definition: text, Digest: digest}, err
}

// Accept trusts the definition that a target offers for a tool, and lifts any quarantine. It is refused if the
// offer is no longer the one that the person was shown.
func (e *Engine) Accept(by Principal, target, tool string, shown record.Digest) error {
	return e.repin(by.Name, target, func(v *view, pins record.Pins) error {
		for name, pin := range pins.Tools {
			if record.ToolName(pins.Server, name) != tool {
				continue
			}
			if pin.Offered != shown {
				return Errorf(ErrConflict, "%s has changed again; look at it once more", tool)
			}
			pins.Tools[name] = record.Pin{Definition: cmp.Or(pin.Offered, pin.Definition), Revision: pin.Revision + 1}
			return v.withinCeiling(by, tool)
		}
		return Errorf(ErrNotFound, "there is no tool %s at %s", tool, target)
	})
}

func (e *Engine) quarantine(t *tool) error {
	return e.repin(record.ByWrit, t.target, func(_ *view, pins record.Pins) error {
		if pin, pinned := pins.Tools[t.Name]; pinned {
			pin.Quarantined = true
			pins.Tools[t.Name] = pin
		}
		return nil
	})
}

func (e *Engine) repin(by, target string, edit func(*view, record.Pins) error) error {
	return e.amend(by, func(v *view) (amendment, error) {
		pins := v.pins[target]
		pins.Tools = maps.Clone(pins.Tools)
		err := edit(v, pins)
		return amendment{settings: []record.Setting{setting(record.KindPin, target, pins)}}, err
	})
}
