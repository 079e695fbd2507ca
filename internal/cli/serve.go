package cli

import "github.com/spf13/cobra"

func (a *app) serveCommand() *cobra.Command {
	command := a.workerCommand()
	command.Use = "serve"
	command.Flags().String("addr", "127.0.0.1:8372", "listen on `HOST:PORT`")
	return command
}
