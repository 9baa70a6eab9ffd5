package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/api"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/logs"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/internal/keystore"
)

// processFlags are those of every long-running command.
type processFlags struct {
	logLevel, logFormat, pprof string

	kafkaConfig string
	// security is what start reads from kafkaConfig.
	security *security.Source

	allowed      providerFlags
	workerConfig string
	file         workerFile
	// providers is what start makes of allowed and file.
	providers provider.Set
}

func (f *processFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&f.kafkaConfig, "kafka-config", "", "properties `FILE` with the TLS and SASL settings for Kafka, by the names that Java clients use")
	flags.StringVar(&f.workerConfig, "worker-config", "", "a Kafka Connect worker's properties `file`, for what flags and the environment leave out")
	f.allowed.declare(flags)
	f.declareDiagnostics(flags)
}

func (f *processFlags) declareDiagnostics(flags *pflag.FlagSet) {
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&f.pprof, "pprof", "", "loopback `HOST:PORT` on which to serve Go profiles under /debug/pprof/")
}

// load must come before the other flags are used.
func (f *processFlags) load(cmd *cobra.Command, _ []string) (err error) {
	if f.workerConfig == "" {
		return nil
	}
	if f.file, err = readWorkerFile(f.workerConfig, cmd.Flags()); err != nil {
		return fmt.Errorf("--worker-config: %w", err)
	}
	return nil
}

// start sets up logging, Kafka credentials and profiling.
// No placeholder may reach the secret files.
func (f *processFlags) start(ctx context.Context, secretFiles ...string) (*slog.Logger, error) {
	log, err := f.logger()
	if err != nil {
		return nil, err
	}
	log, _ = logs.Control(log)
	slog.SetDefault(log)
	if unused := f.file.unused(); len(unused) > 0 {
		log.Warn("these worker properties have no effect; see docs/compatibility.md", "keys", unused)
	}
	if f.providers, err = f.allowed.open(f.file); err != nil {
		return nil, err
	}
	if f.file.passwords() != (keystore.Passwords{}) {
		secretFiles = append(secretFiles, f.workerConfig)
	}
	if err := keepOutOfReach(f.providers, secretFiles...); err != nil {
		return nil, err
	}
	if f.security, err = openKafkaConfig(f.kafkaConfig, f.providers); err != nil {
		return nil, fmt.Errorf("--kafka-config: %w", err)
	}
	if f.pprof == "" {
		return log, nil
	}
	listener, err := api.Listen(ctx, f.pprof)
	if err != nil {
		return nil, fmt.Errorf("--pprof: %w", err)
	}
	profiles := chi.NewRouter()
	profiles.Mount("/debug", middleware.Profiler())
	// These two would show the command line, which may hold secrets.
	profiles.Handle("/debug/pprof/cmdline", http.NotFoundHandler())
	profiles.Handle("/debug/vars", http.NotFoundHandler())
	log.Info("serving profiles", "url", "http://"+listener.Addr().String()+"/debug/pprof/")
	go func() {
		if err := api.ServeHTTP(ctx, listener, profiles); ctx.Err() == nil {
			log.Warn("profiles are no longer served", "error", err)
		}
	}()
	return log, nil
}

func (f *processFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(strings.TrimSpace(f.logLevel))); err != nil {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: redact}
	switch strings.ToLower(strings.TrimSpace(f.logFormat)) {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", f.logFormat)
}

// redact masks the passwords of URIs in whatever is logged.
func redact(_ []string, attr slog.Attr) slog.Attr {
	text := attr.Value.String()
	if masked := config.Redact(text); masked != text {
		return slog.String(attr.Key, masked)
	}
	return attr
}
