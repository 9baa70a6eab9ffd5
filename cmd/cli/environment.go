package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagsFromEnvironment fills in the flags that the command line left out.
func flagsFromEnvironment(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := Variable(flag)
		value := strings.TrimSpace(os.Getenv(name))
		if flag.Changed || value == "" || flag.Name == "help" {
			return
		}
		if bad := cmd.Flags().Set(flag.Name, value); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, bad))
		}
	})
	return err
}

// Variable names the environment variable that stands for a flag.
func Variable(flag *pflag.Flag) string {
	return "LIFEBOAT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}
