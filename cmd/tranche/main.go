// Tranche runs a prompt, an agent or a pipeline over many rows: resumable,
// inside a budget, and with a record of every row.
package main

import (
	"os"

	"github.com/tranche/tranche/internal/front/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
