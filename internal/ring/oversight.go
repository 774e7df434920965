package ring

import (
	"errors"
	"slices"
)

// ErrSelfApproval refuses a decision by the one who asked.
var ErrSelfApproval = errors.New("no one approves their own request; another reviewer has to")

// CheckReviewer reports whether a person is fit to decide a request made by the requesters.
func CheckReviewer(reviewer string, requesters []string) error {
	if slices.Contains(requesters, reviewer) {
		return ErrSelfApproval
	}
	return nil
}

// oversight asks whether a person's decision was a fit one.
func oversight(in Input) Finding {
	if approval := in.Facts.Approval; approval != nil {
		if err := CheckReviewer(approval.Approver, in.Facts.Requesters); err != nil {
			return refuse("self_approval", "%v", err)
		}
	}
	return pass()
}
