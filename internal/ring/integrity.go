package ring

import "writ/internal/record"

// integrity asks whether the tool is as pinned, and its arguments valid.
func integrity(in Input) Finding {
	tool := in.Policy.Tool
	switch in.Facts.Standing {
	case record.Pinned:
	case record.Quarantined:
		return refuse("tool_quarantined", "%s did more than it declares, and is quarantined until a person runs `writ tools accept %[1]s`", tool)
	default:
		return refuse("tool_not_pinned", "the definition of %s is %s, and is withheld until a person runs `writ tools accept %[1]s`", tool, in.Facts.Standing)
	}
	if in.Facts.Incomplete != "" {
		return refuse(TriggerIncomplete, "%s", in.Facts.Incomplete)
	}
	if in.Policy.Schema != nil {
		if err := in.Policy.Schema.Validate(in.Vars["args"]); err != nil {
			return refuse(TriggerIncomplete, "the arguments of %s are invalid: %v", tool, err)
		}
	}
	return pass()
}
