// Package cli is the command line of a site: api, worker and standalone. A
// program with connectors of its own needs no more than
//
//	os.Exit(cli.Run(cli.Root(connectors)))
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// ErrUnfavourable ends a command that ran and has printed an answer other than
// success. Its exit code is 2, and that of any other error is 1.
var ErrUnfavourable = errors.New("unfavourable answer")

// Run executes the command line until it ends or is signalled, and returns the exit code.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := root.ExecuteContext(ctx); errors.Is(err, ErrUnfavourable) {
		return 2
	} else if err != nil {
		fmt.Fprintln(os.Stderr, root.Name()+":", config.Redact(err.Error()))
		return 1
	}
	return 0
}

// Root returns the commands that run a site with these connectors. A program may add its own.
func Root(connectors connect.Catalog) *cobra.Command {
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
	root.AddCommand(apiCommand(connectors), workerCommand(connectors), standaloneCommand(connectors), credentialCommand())
	return root
}

// `make dist` and the Dockerfile set these through the linker.
var releaseVersion, releaseCommit string

// build returns the release, or else what the Go toolchain stamped into the binary.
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
	return cmp.Or(releaseVersion, version), cmp.Or(releaseCommit, commit)
}
