package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/api"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/takeover"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/internal/properties"
	"github.com/lifeboat-dr/lifeboat/mirror/mm2"
)

// mirrorMaker runs an mm2.properties file: a site on each cluster that a flow writes to.
type mirrorMaker struct {
	process  processFlags
	clusters []string
	port     uint16
	groupID  string
	dryRun   bool

	path string
	file mm2.File
	log  *slog.Logger
}

// MirrorMakerCommand is the counterpart of Kafka's connect-mirror-maker.sh.
func MirrorMakerCommand() *cobra.Command {
	var m mirrorMaker
	cmd := &cobra.Command{
		Use: "mirror-maker FILE", Short: "Run the flows of a MirrorMaker 2 properties file", Args: cobra.ExactArgs(1),
		Long:    "Stop MirrorMaker 2 first. Each flow goes on from the offsets that it left.",
		Example: "  lifeboat mirror-maker mm2.properties --clusters dr",
		RunE:    m.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&m.clusters, "clusters", nil, "`aliases` of the target clusters to serve, separated by commas; the default is all")
	flags.BoolVar(&m.dryRun, "dry-run", false, "check the file, print its connectors as JSON, and start nothing")
	flags.Uint16Var(&m.port, "port", 8083, "loopback port of the first target cluster's API; each further one takes the next")
	flags.StringVar(&m.groupID, "group-id", "lifeboat-mm2", "prefix of the internal topics and transactional ids on each target cluster")
	m.process.declareDiagnostics(flags)
	return cmd
}

func (m *mirrorMaker) run(cmd *cobra.Command, args []string) (err error) {
	m.path = args[0]
	if m.process.file, err = properties.Read(m.path); err != nil {
		return err
	}
	maps.DeleteFunc(m.process.file, func(key, _ string) bool { return !strings.HasPrefix(key, "config.providers") })
	// The providers serve the operator's own file, and never a connector that someone posts.
	m.process.allowed = providerFlags{env: []string{".*"}, paths: []string{"/"}}
	if m.log, err = m.process.start(cmd.Context()); err != nil {
		return err
	}
	if m.file, err = m.read(); err != nil {
		return err
	}
	sites, err := m.file.Sites(m.clusters)
	if err != nil {
		return fmt.Errorf("%s: %w", m.path, err)
	}
	for _, site := range sites {
		if _, err := m.credentials(site); err != nil {
			return fmt.Errorf("cluster %s: %w", site.Alias, err)
		}
	}
	if m.dryRun {
		return printSites(cmd, sites)
	}
	running, ctx := errgroup.WithContext(cmd.Context())
	for i, site := range sites {
		running.Go(func() error {
			if err := m.serve(ctx, site, int(m.port)+i); err != nil && cmd.Context().Err() == nil {
				return fmt.Errorf("cluster %s: %w", site.Alias, err)
			}
			return nil
		})
	}
	return running.Wait()
}

func printSites(cmd *cobra.Command, sites []mm2.Site) error {
	for _, site := range sites {
		for name, values := range site.Connectors {
			site.Connectors[name] = config.Mask(nil, values)
		}
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(sites)
}

func (m *mirrorMaker) serve(ctx context.Context, site mm2.Site, port int) error {
	if err := (&siteFlags{Settings: m.settings(site)}).check(); err != nil {
		return err
	}
	credentials, err := m.credentials(site)
	if err != nil {
		return err
	}
	listener, err := api.Listen(ctx, net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	version, commit := build()
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		return api.Serve(ctx, listener, api.Options{
			Settings: m.settings(site), Connectors: mm2.Connectors(), Roles: []connect.Role{connect.RoleMirror},
			Security: credentials, Version: version, Commit: commit, Log: m.log.With("cluster", site.Alias),
		})
	})
	running.Go(func() error { return m.apply(ctx, site, credentials, listener.Addr().String()) })
	return running.Wait()
}

// credentials reads a site's security keys, and checks those of the clusters that it copies from.
func (m *mirrorMaker) credentials(site mm2.Site) (*security.Source, error) {
	source, err := security.OpenWith(m.path, func() (map[string]string, error) {
		file, err := m.read()
		return file.Security(site.Alias), err
	})
	for _, values := range site.Connectors {
		if err == nil {
			_, err = source.For(mm2.SourceBrokers(values))
		}
	}
	return source, err
}

func (m *mirrorMaker) settings(site mm2.Site) heartbeat.Settings {
	return heartbeat.Settings{Brokers: site.Brokers, GroupID: m.groupID, Retention: 7 * 24 * time.Hour}
}

// read gives the file as it is now, with its placeholders filled in.
func (m *mirrorMaker) read() (mm2.File, error) {
	file, err := properties.Read(m.path)
	if err != nil {
		return nil, err
	}
	resolved, err := m.process.providers.Resolve(file)
	return mm2.File(resolved.Values), err
}

// apply makes the site's flows those of the file.
func (m *mirrorMaker) apply(ctx context.Context, site mm2.Site, credentials *security.Source, address string) error {
	own, err := client.New(client.Options{URLs: []string{address}})
	if err != nil {
		return err
	}
	rest := takeover.API{Client: own}
	existing, err := rest.Connectors(ctx)
	if err != nil {
		return err
	}
	for name := range existing {
		if site.Connectors[name] == nil && strings.Contains(name, mm2.Arrow) {
			if err := rest.Delete(ctx, name); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(site.Connectors)) {
		values := site.Connectors[name]
		if here, found := existing[name]; found && !here.Unfinished() {
			if err = rest.Configure(ctx, name, values); err == nil {
				err = rest.Revive(ctx, name)
			}
		} else {
			err = rest.Install(ctx, name, values, takeover.Running, func() ([]connect.StoredOffset, error) {
				// Offsets outlive a connector, and its own are later than MirrorMaker's.
				if own, err := rest.Offsets(ctx, name); err != nil || len(own) > 0 {
					return own, err
				}
				return m.file.JavaOffsets(ctx, kafka.Config{Brokers: site.Brokers, Security: credentials}, values)
			})
		}
		if err != nil {
			return fmt.Errorf("connector %s: %w", name, err)
		}
	}
	m.log.Info("the flows are set up", "cluster", site.Alias, "status", own.URL+"/connectors?expand=status")
	return nil
}
