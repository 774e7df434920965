package ring

import (
	"regexp"

	"writ/internal/record"
)

var safeToPaste = regexp.MustCompile(`^\w[\w./-]*$`)

// AcceptCommand quotes the command that releases a withheld tool. The server chose the name, so it is left out
// if a shell would act on it.
func AcceptCommand(tool string) string {
	if !safeToPaste.MatchString(tool) {
		tool = "SERVER.TOOL"
	}
	return "`writ tools accept " + tool + "`"
}

// integrity asks whether the tool is as pinned, and its arguments valid.
func integrity(in Input) Finding {
	tool := in.Policy.Tool
	switch in.Facts.Standing {
	case record.Pinned:
	case record.Quarantined:
		return refuse("tool_quarantined", "%s did more than it declares, and is quarantined until a person runs %s", tool, AcceptCommand(tool))
	default:
		return refuse("tool_not_pinned", "the definition of %s is %s, and is withheld until a person runs %s", tool, in.Facts.Standing, AcceptCommand(tool))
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
