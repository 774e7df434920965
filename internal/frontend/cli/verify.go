package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"writ/internal/frontend/api"
)

func init() { register(verifyCommand) }

func verifyCommand(a *app) *cobra.Command {
	return a.onAPI(&cobra.Command{Use: "verify", Short: "Check every record in the ledger", Args: takes(0, 0)}, func(r run) error {
		v, err := api.Verify.Do(r.ctx, r.client, api.None{})
		if err != nil {
			return err
		}
		if !r.data(v) {
			for _, fault := range v.Faults {
				r.write(fault)
			}
			if len(v.Faults) == 0 {
				r.line("The ledger is verified: %s, %s, %s.", count(v.Entries, "entry", "entries"), count(v.Actions, "action", "actions"), count(v.Sessions, "session", "sessions"))
			}
		}
		if len(v.Faults) > 0 {
			return fmt.Errorf("the ledger does not verify: %s", count(len(v.Faults), "fault", "faults"))
		}
		return nil
	})
}
