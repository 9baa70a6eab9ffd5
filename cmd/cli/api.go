package cli

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/api"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

func apiCommand(connectors connect.Catalog) *cobra.Command {
	return siteCommand(connectors, "api", "Serve a site's REST API and hand its tasks to workers", nil)
}

func standaloneCommand(connectors connect.Catalog) *cobra.Command {
	return siteCommand(connectors, "standalone", "Run the API and a worker of each role in one process", connect.Roles())
}

func siteCommand(connectors connect.Catalog, name, summary string, roles []connect.Role) *cobra.Command {
	var (
		site    siteFlags
		process processFlags
	)
	cmd := &cobra.Command{
		Use: name, Short: summary, Args: cobra.NoArgs,
		Example: "  lifeboat " + name + " --bootstrap-servers 127.0.0.1:9092",
		PreRunE: process.load,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := site.check(); err != nil {
				return err
			}
			peer, err := site.openPeer()
			if err != nil {
				return err
			}
			site.protection.Passwords = process.file.passwords()
			log, err := process.start(cmd.Context(), site.protection.CredentialsFile, site.protection.KeyFile, site.peer.TokenFile, site.peer.KeyFile)
			if err != nil {
				return err
			}
			// Listening comes first: a second start by mistake then fails without fencing the first.
			listener, err := site.protection.Listen(cmd.Context(), site.listen)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			version, commit := build()
			return api.Serve(cmd.Context(), listener, api.Options{
				Settings: site.Settings, Connectors: connectors, Roles: roles, Security: process.security,
				Protection: site.protection, AdvertisedURL: site.advertisedURL, Peer: peer,
				Providers: process.providers, Converters: process.file.converters(),
				NoTopicTracking: !site.tracking, NoTopicReset: !site.trackingReset,
				Version: version, Commit: commit, Log: log,
			})
		},
	}
	cmd.Flags().SortFlags = false
	site.declare(cmd.Flags())
	process.declare(cmd.Flags())
	return cmd
}

type siteFlags struct {
	heartbeat.Settings
	listen, advertisedURL   string
	tracking, trackingReset bool
	protection              api.Protection
	peer                    client.Options
}

func (f *siteFlags) declare(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Brokers, "bootstrap-servers", nil, "the site's Kafka brokers, each `HOST:PORT`, separated by commas (required)")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8083", "`HOST:PORT` to serve on")
	flags.StringVar(&f.advertisedURL, "advertised-url", "", "`URL` at which other replicas reach this one, if --listen does not say")
	flags.StringVar(&f.GroupID, "group-id", "lifeboat", "prefix of the site's internal topics and transactional ids")
	flags.StringVar(&f.RegistryURL, "schema-registry-url", "", "`URL` of an outside schema registry, in place of the built-in one")
	flags.DurationVar(&f.Retention, "retention", 7*24*time.Hour, "how long data topics made from now on keep records")
	flags.Int64Var(&f.RetentionBytes, "retention-bytes", 0,
		"most bytes that each partition of those topics keeps; 0 leaves the broker's default, and -1 means no limit")
	flags.BoolVar(&f.tracking, "topic-tracking", true, "serve the list of the topics that a connector uses")
	flags.BoolVar(&f.trackingReset, "topic-tracking-reset", true, "let that list be reset")
	declareProtection(flags, &f.protection)
	f.peer.Declare(flags, "peer", "the other site's API")
}

func (f *siteFlags) openPeer() (peer *client.Client, err error) {
	if len(f.peer.URLs) == 0 {
		if f.peer.Token+f.peer.TokenFile+f.peer.CAFile+f.peer.CertFile != "" {
			err = errors.New("a credential for the peer is sent only to the URL in --peer, so give that too")
		}
		return nil, err
	}
	if peer, err = client.New(f.peer); err != nil {
		return nil, fmt.Errorf("--peer: %w", err)
	}
	return peer, nil
}

var (
	groupPattern = regexp.MustCompile(`^[\w.-]{1,200}$`)
	// listenerName is what Java's clients pass over in PLAINTEXT://kafka:9092.
	listenerName = regexp.MustCompile(`^\w+://`)
)

func (f *siteFlags) check() error {
	if len(f.Brokers) == 0 {
		return errors.New("name the site's Kafka, for example with --bootstrap-servers 127.0.0.1:9092")
	}
	for i, broker := range f.Brokers {
		f.Brokers[i] = listenerName.ReplaceAllString(strings.TrimSpace(broker), "")
		if !isAddress(f.Brokers[i]) {
			return fmt.Errorf("--bootstrap-servers takes HOST:PORT, not %q", broker)
		}
	}
	switch {
	case !groupPattern.MatchString(f.GroupID):
		return fmt.Errorf("--group-id takes up to 200 letters, digits, dots, dashes and underscores, not %q", f.GroupID)
	case f.Retention < time.Millisecond:
		return fmt.Errorf("--retention must be a positive duration, such as 168h, not %s", f.Retention)
	case f.RetentionBytes < -1:
		return fmt.Errorf("--retention-bytes must be -1 or more, not %d", f.RetentionBytes)
	case f.RegistryURL != "":
		_, err := registry.NewClient(f.RegistryURL)
		return err
	}
	return nil
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil && host != ""
}
