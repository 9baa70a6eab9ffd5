// Command lifeboat keeps a standby MongoDB equal to production, through Kafka.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := newRoot().ExecuteContext(ctx); errors.Is(err, errUnfavourable) {
		os.Exit(2)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "lifeboat:", config.Redact(err.Error()))
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	version, _ := build()
	root := &cobra.Command{
		Use:   "lifeboat",
		Short: "Disaster recovery for MongoDB, over Kafka",
		Long: "lifeboat keeps a standby MongoDB equal to production, through Kafka.\n\n" +
			"Every flag can also be set in the environment: --group-id is LIFEBOAT_GROUP_ID.",
		Version:           version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(apiCommand(), workerCommand(), standaloneCommand(), credentialCommand())
	return root
}

// build returns what the Go toolchain stamped into the binary.
func build() (version, commit string) {
	version, commit = "unknown", "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value
			}
		}
	}
	return version, commit
}
