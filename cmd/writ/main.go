// Writ stands between AI agents and their tools.
package main

import (
	"os"

	"writ/internal/frontend/cli"
)

func main() { os.Exit(cli.Main()) }
