package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/worker"
)

func workerCommand() *cobra.Command {
	var (
		roleName, apiAddress string
		process              processFlags
	)
	cmd := &cobra.Command{
		Use: "worker", Short: "Run the tasks of one role", Args: cobra.NoArgs,
		Example: "  lifeboat worker --role source",
		RunE: func(cmd *cobra.Command, _ []string) error {
			role := connect.Role(strings.ToLower(strings.TrimSpace(roleName)))
			if !slices.Contains(connect.Roles(), role) {
				return fmt.Errorf("--role must be source, mirror or sink, not %q", roleName)
			}
			apiURL, err := parseAPI("--api", apiAddress)
			if err != nil {
				return err
			}
			log, err := process.start(cmd.Context())
			if err != nil {
				return err
			}
			worker.Run(cmd.Context(), worker.Options{
				Role: role, Connectors: connectors, Link: worker.HTTPLink(apiURL, process.workerToken), APIURL: apiURL, Log: log,
				Security: process.security,
			})
			return nil
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&roleName, "role", "", "source, mirror or sink (required)")
	cmd.Flags().StringVar(&apiAddress, "api", "http://127.0.0.1:8083", "`URL` of the site's API, which tells the worker everything else")
	process.declare(cmd.Flags())
	return cmd
}

// parseAPI takes a URL, or a bare HOST:PORT.
func parseAPI(flag, address string) (string, error) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New(flag + " must be a URL such as http://127.0.0.1:8083")
	}
	return u.String(), nil
}
