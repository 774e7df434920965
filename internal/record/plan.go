package record

// Plan freezes everything that a decision rested on. Its hash is checked again at commit and at tool entry.
type Plan struct {
	Operations     []string `json:"allowed_operations" set:"true"`
	Scope          string   `json:"authorization_scope_ref"`
	DecisionID     string   `json:"authz_decision_id"`
	PolicyVersion  Digest   `json:"authz_policy_version"`
	Constraints    Bounds   `json:"constraints"`
	Domain         string   `json:"domain"`
	Inputs         Inputs   `json:"plan_inputs"`
	QuorumSources  []string `json:"policy_quorum_source_ids" set:"true"`
	Principal      string   `json:"principal_id"`
	Target         string   `json:"target_resource"`
	TicketHash     Digest   `json:"ticket_hash"`
	ManifestDigest Digest   `json:"tool_manifest_digest"`
}

// Plan returns the ticket's plan. The rules that decided it are its consent scope.
func (t *Ticket) Plan() *Plan {
	a := t.Authorization
	return &Plan{
		Domain: "SRF-PLAN-v2", TicketHash: t.Hash, ManifestDigest: t.Tooling.ManifestDigest,
		Inputs: t.Parameters.Inputs, Constraints: t.Parameters.Bounds, QuorumSources: t.Consent.Scope,
		Principal: a.Principal, Scope: a.Scope, DecisionID: a.DecisionID, PolicyVersion: a.PolicyVersion,
		Target: a.Target, Operations: a.Operations,
	}
}

// Sum computes plan_hash.
func (p *Plan) Sum() Digest { return WithCanonical(p, func(text []byte) Digest { return Sum(text) }) }

// QuorumID computes policy_quorum_id.
func QuorumID(sources []string) Digest { return Sum(Canonical(sources)) }
