// Command lifeboat keeps a standby MongoDB equal to production, through Kafka.
package main

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/cmd/cli"
)

func main() {
	if os.Getenv("GOGC") == "" {
		// The heap is mostly bytes without pointers, so collecting it early is cheap.
		debug.SetGCPercent(50)
	}
	os.Exit(cli.Run(newRoot()))
}

func newRoot() *cobra.Command {
	root := cli.Root(connectors)
	root.AddCommand(setupCommand(), statusCommand(), planCommand(), doctorCommand())
	root.AddCommand(recoveryCommands()...)
	root.AddCommand(importCommand(), cli.MirrorMakerCommand())
	addHelp(root)
	return root
}
