package record

import "time"

// The kinds of Alert.
const (
	AlertPending  = "pending"
	AlertDecided  = "decided"
	AlertIncident = "incident"
)

// Alert is what a notification says. It holds no argument, result or reason, so it can go to any channel.
type Alert struct {
	Kind      string    `json:"type"`
	Action    string    `json:"id"`
	Tool      string    `json:"tool"`
	Principal string    `json:"principal"`
	Session   string    `json:"session"`
	Status    Status    `json:"status"`
	Incident  *Incident `json:"incident,omitzero"`
	Time      time.Time `json:"time"`
	// Link leads to the action's card. It is added on delivery.
	Link string `json:"link,omitzero"`
}

// AlertFor returns what people should be told of an entry, or nil. The action is as it stands after the entry.
func AlertFor(e *Entry, a *Action) *Alert {
	var kind string
	switch {
	case e.Incident != nil:
		kind = AlertIncident
	case e.Event == EventHeld || e.Event == EventSeconded:
		kind = AlertPending
	case e.Event == EventApproved || e.Event == EventRejected || e.Event == EventExpired:
		kind = AlertDecided
	default:
		return nil
	}
	return &Alert{Kind: kind, Action: a.ID, Tool: a.Call.Name(), Principal: a.Call.Principal, Session: a.Call.Session, Status: a.Status, Incident: e.Incident, Time: e.Time}
}
