package main

import (
	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

// standbyCommand makes a command that needs only its arguments and the standby's site.
func standbyCommand(kind recovery.Kind, summary string, takesNamespace bool) *cobra.Command {
	var o operation
	cmd := &cobra.Command{
		Use: string(kind), Short: summary, Args: cobra.NoArgs, Example: "  lifeboat " + string(kind),
		RunE: func(cmd *cobra.Command, args []string) error {
			if takesNamespace {
				o.order.Namespace = mongodb.Namespace(args[0])
			}
			if err := o.atStandby(cmd.Context()); err != nil {
				return err
			}
			return o.perform(cmd, kind)
		},
	}
	if takesNamespace {
		cmd.Use, cmd.Args, cmd.Example = cmd.Use+" DATABASE.COLLECTION", cobra.ExactArgs(1), cmd.Example+" shop.orders"
	}
	o.declare(cmd)
	return cmd
}

func recoveryCommands() []*cobra.Command {
	return []*cobra.Command{
		verifyCommand(),
		standbyCommand(recovery.Rewind, "Send the changes again from the sink's checkpoint, after Kafka lost some", false),
		standbyCommand(recovery.Quarantine, "Skip one namespace that cannot be replicated, so that the rest flows", true),
		standbyCommand(recovery.Release, "Take a namespace out of quarantine, and repair it", true),
		failoverCommand(), switchoverCommand(), failbackCommand(), reinstateCommand(),
		destructiveCommand(), historyCommand(), cancelCommand(),
	}
}
