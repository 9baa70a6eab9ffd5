// Command lifeboat keeps a standby MongoDB equal to production, through Kafka.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/cmd/cli"
)

func main() { os.Exit(cli.Run(newRoot())) }

func newRoot() *cobra.Command {
	root := cli.Root(connectors)
	root.AddCommand(setupCommand(), statusCommand(), planCommand(), doctorCommand())
	root.AddCommand(recoveryCommands()...)
	root.AddCommand(importCommand(), cli.MirrorMakerCommand())
	addHelp(root)
	return root
}
