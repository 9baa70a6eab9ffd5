package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/worker"
)

func workerCommand(connectors connect.Catalog) *cobra.Command {
	var (
		roleName string
		site     apiFlags
		process  processFlags
		monitor  monitorFlags
	)
	cmd := &cobra.Command{
		Use: "worker", Short: "Run the tasks of one role", Args: cobra.NoArgs,
		Example: "  lifeboat worker --role source",
		PreRunE: process.load,
		RunE: func(cmd *cobra.Command, _ []string) error {
			role := connect.Role(strings.ToLower(strings.TrimSpace(roleName)))
			if !slices.Contains(connect.Roles(), role) {
				return fmt.Errorf("--role must be source, mirror or sink, not %q", roleName)
			}
			api, err := site.client()
			if err != nil {
				return err
			}
			log, err := process.start(cmd.Context(), site.options.TokenFile, site.options.KeyFile)
			if err != nil {
				return err
			}
			version, _ := build()
			if err := monitor.start(cmd.Context(), version, log); err != nil {
				return err
			}
			worker.Run(cmd.Context(), worker.Options{
				Role: role, Connectors: connectors, API: api, Version: version, Log: log, Observe: monitor.Observe,
				Security: process.security, Providers: process.providers, Converters: process.file.converters(),
			})
			return nil
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&roleName, "role", "", "source, mirror or sink (required)")
	site.declare(cmd.Flags())
	monitor.declare(cmd.Flags())
	process.declare(cmd.Flags())
	return cmd
}
