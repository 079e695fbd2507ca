package cli

import "github.com/spf13/cobra"

func (a *app) workersCommand() *cobra.Command { return &cobra.Command{Use: "workers"} }
