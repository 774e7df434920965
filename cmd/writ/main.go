// Writ stands between AI agents and their tools.
package main

import (
	"os"

	"writ/internal/frontend/cli"
	"writ/internal/host/sandbox"
)

func main() {
	sandbox.Main()
	os.Exit(cli.Main())
}
