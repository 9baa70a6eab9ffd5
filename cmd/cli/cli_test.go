package cli

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func run(t *testing.T, line string) error {
	root := Root(nil)
	root.SetArgs(strings.Fields(line))
	return root.ExecuteContext(t.Context())
}

func TestBadFlagsAreRefusedWithCause(t *testing.T) {
	const site = "api --bootstrap-servers 127.0.0.1:1 "
	for line, cause := range map[string]string{
		"api":                                "--bootstrap-servers 127.0.0.1:9092",
		"standalone --bootstrap-servers one": "HOST:PORT",
		site + "--listen 0.0.0.0:0":          "only loopback",
		site + "--pprof :0":                  "only loopback",
		site + "--credentials-file who --allow-paths /":                         "placeholders could read who",
		site + "--listen 127.0.0.1:0 --tls-key key":                             "--tls-cert",
		site + "--listen 127.0.0.1:0 --credentials-file who --insecure-no-auth": "not both",
		"credential ann --rights all":                                           "rights are",
		site + "--group-id a/b":                                                 "--group-id takes",
		site + "--retention 0s":                                                 "positive",
		site + "--retention-bytes -2":                                           "-1 or more",
		site + "--schema-registry-url ftp://x":                                  "registry URL",
		site + "--log-level loud":                                               "--log-level",
		"worker":                                                                "--role must be",
		"worker --role Sink --api ftp://x":                                      "must be a URL",
		"worker --rol sink":                                                     "see lifeboat worker --help",
	} {
		require.ErrorContains(t, run(t, line), cause, line)
	}
}

func TestEnvironmentFillsInFlags(t *testing.T) {
	t.Setenv("LIFEBOAT_BOOTSTRAP_SERVERS", "127.0.0.1:1, 127.0.0.1:2\r\n")
	t.Setenv("LIFEBOAT_GROUP_ID", "from/environment")
	require.ErrorContains(t, run(t, "api"), "from/environment")
	require.ErrorContains(t, run(t, "api --group-id from/flag"), "from/flag")
	t.Setenv("LIFEBOAT_RETENTION", "soon")
	require.ErrorContains(t, run(t, "api"), "LIFEBOAT_RETENTION")
}

func TestLogsHoldNoPasswords(t *testing.T) {
	var out strings.Builder
	log := slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{ReplaceAttr: redact}))
	const uri = "mongodb://ann:hunter2@db/"
	log.With("uri", uri).Info("dialling "+uri, "error", errors.New(uri))
	require.Equal(t, 3, strings.Count(out.String(), "mongodb://ann:********@db/"))
}
