package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/api"
	"github.com/lifeboat-dr/lifeboat/api/access"
)

func declareProtection(flags *pflag.FlagSet, s *api.Protection) {
	flags.StringVar(&s.CredentialsFile, "credentials-file", "", "`file` of who may call and with which rights; needed on any address but loopback")
	flags.BoolVar(&s.NoAuth, "insecure-no-auth", false, "let whoever reaches the address do everything, and read the connectors' secrets")
	flags.StringSliceVar(&s.AllowedHosts, "allowed-hosts", nil, "dotted host `names` by which an API without credentials may be called")
	flags.StringVar(&s.CertFile, "tls-cert", "", "PEM `file` of the API's certificate and its chain")
	flags.StringVar(&s.KeyFile, "tls-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&s.ClientCAFile, "tls-client-ca", "", "PEM `file` of authorities; every caller must show a certificate from one")
	flags.StringVar(&s.ReplicaCAFile, "tls-replica-ca", "",
		"PEM `file` of the authorities to trust for other replicas, in place of --tls-client-ca or the system's")
	flags.StringVar(&s.AuditFile, "audit-log", "", "`file` for the audit log, in place of standard error")
}

func credentialCommand() *cobra.Command {
	var rightNames string
	cmd := &cobra.Command{
		Use: "credential NAME", Short: "Make a secret, and the line of a credentials file that admits it", Args: cobra.ExactArgs(1),
		Long:    "Prints a line for the API's --credentials-file on standard output, and its secret on standard error.",
		Example: "  lifeboat credential ann --rights operate,failover >> credentials 2> ann.token",
		RunE: func(cmd *cobra.Command, args []string) error {
			rights, err := access.ParseRights(rightNames)
			if err != nil {
				return fmt.Errorf("--rights: %w", err)
			}
			secret, line, err := access.Issue(args[0], rights)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), secret)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), line)
			return err
		},
	}
	cmd.Flags().StringVar(&rightNames, "rights", "read", "any of read, operate, failover and worker, separated by commas")
	return cmd
}
