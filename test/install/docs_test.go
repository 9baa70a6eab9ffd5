package install

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/manual"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

type section struct{ page, heading string }

// sections are all those of their pages that show commands. A test in this package runs each, but for asRoot.
var sections []section

func shown(page, heading string) section {
	sections = append(sections, section{page, heading})
	return section{page, heading}
}

var (
	fromSource  = shown("install.md", "From source")
	fromArchive = shown("install.md", "From an archive")
	completion  = shown("install.md", "Shell completion")
	oneProcess  = shown("install.md", "One process")
	twoSites    = shown("install.md", "Two sites")
	withCompose = shown("install.md", "Docker Compose")
	credentials = shown("deploying.md", "Credentials")
	asRoot      = shown("deploying.md", "systemd")
	startStream = shown("deploying.md", "Start the stream")
	partitions  = shown("topics.md", "Partition count")
	evolution   = shown("topics.md", "Changing a schema")
	firstCalls  = shown("rest.md", "REST API")
	replicas    = shown("rest.md", "Replicas")
)

func blocksOf(t *testing.T, page string) []manual.Block {
	t.Helper()
	parsed, err := manual.Read(filepath.Join(root, "docs", page))
	require.NoError(t, err)
	return parsed.Blocks
}

func (s section) blocks(t *testing.T, language string) (texts []string) {
	t.Helper()
	for _, block := range blocksOf(t, s.page) {
		if block.Heading == s.heading && block.Language == language {
			texts = append(texts, block.Text)
		}
	}
	require.NotEmpty(t, texts, s)
	return texts
}

func (s section) commands(t *testing.T) string {
	t.Helper()
	return strings.Join(s.blocks(t, "sh"), "")
}

func (s *shell) follow(section section) string {
	s.t.Helper()
	return s.script(section.commands(s.t))
}

func TestNoCommandsAreLeftOut(t *testing.T) {
	for _, known := range sections {
		known.commands(t)
		for _, block := range blocksOf(t, known.page) {
			assert.True(t, block.Language != "sh" || slices.Contains(sections, section{known.page, block.Heading}),
				"no test runs the commands under %q in %s", block.Heading, known.page)
		}
	}
}

// trial gives the shell what the install page asks for. Variables keep it apart from other tests on the same Kafka.
func (s *shell) trial() (*stack.Servers, *workload.Shop) {
	on, id := stacktest.Bare(s.t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	api := freeAddress(s.t)
	s.place("127.0.0.1:9092", on.Prod.Kafka.Bootstrap, "127.0.0.1:9192", on.DR.Kafka.Bootstrap, "127.0.0.1:8083", api, "127.0.0.1:8084", freeAddress(s.t))
	s.export("PROD_MONGO="+on.Prod.Mongo.URI, "DR_MONGO="+on.DR.Mongo.URI,
		"LIFEBOAT_GROUP_ID="+id, "LIFEBOAT_STREAM="+id, "LIFEBOAT_LISTEN="+api, "LIFEBOAT_DR="+api)
	return on, openShop(s.t, on, "shop")
}

func TestOneProcessAndThePagesThatUseIt(t *testing.T) {
	t.Parallel()
	s := newShell(t, installed(t))
	on, shop := s.trial()
	output := s.follow(oneProcess)
	require.Contains(t, output, "there is no mirror")
	require.Contains(t, output, "EQUAL by checksum")
	requireFollowing(t, on, shop)

	require.Contains(t, s.follow(evolution), `"version":2`)
	require.Regexp(t, `Partitions +13 `, s.follow(partitions))
	s.follow(completion)
	require.Contains(t, s.script(". ~/.local/share/bash-completion/completions/lifeboat; complete -p lifeboat"), "__start_lifeboat")

	s.must("lifeboat", "failover", "--yes")
	output, code := s.exec("lifeboat", "setup", "--prod-mongo", on.Prod.Mongo.URI, "--dr-mongo", on.DR.Mongo.URI)
	require.Equal(t, 1, code)
	require.Contains(t, output, "as after a failover")
}

func TestTheRESTPage(t *testing.T) {
	t.Parallel()
	s := newShell(t, installed(t))
	on, id := stacktest.Bare(t, stacktest.Options{})
	first := freeAddress(t)
	s.place("127.0.0.1:9092", on.Prod.Kafka.Bootstrap, "127.0.0.1:8083", first, "127.0.0.1:8084", freeAddress(t), "127.0.0.1:27017", on.Prod.Mongo.Addresses[0])
	s.export("LIFEBOAT_GROUP_ID=" + id)
	api := &stack.API{URL: "http://" + first}
	for line := range strings.Lines(replicas.commands(t)) {
		s.script(strings.TrimSpace(line) + " &\n")
		s.await("curl", "-fsS", api.URL+"/connectors")
	}
	s.follow(firstCalls)
	_, err := (&stack.Connector{API: api, Name: "orders"}).Await(t.Context(), stack.Running)
	require.NoError(t, err)
}

func TestTwoSites(t *testing.T) {
	t.Parallel()
	s := newShell(t, installed(t))
	on, shop := s.trial()
	output := s.follow(twoSites)
	require.Equal(t, 3, strings.Count(output, "Created "))
	require.Contains(t, output, "EQUAL by checksum")
	requireFollowing(t, on, shop)

	prod, dr := s.local("127.0.0.1:8083"), s.local("127.0.0.1:8084")
	setup := []string{"lifeboat", "setup", "--prod-mongo", on.Prod.Mongo.URI, "--dr-mongo", on.DR.Mongo.URI}
	refused := func(cause string, sites ...string) {
		t.Helper()
		output, code := s.exec(append(setup, sites...)...)
		require.Equal(t, 1, code, output)
		require.Regexp(t, "nothing was changed: .*"+cause, output)
	}
	refused("swapped", "--prod", dr, "--dr", prod)
	refused("receives this stream from another site", "--dr", dr)
	refused("it is a PROD site", "--dr", prod)
	refused("both APIs use", "--prod", dr, "--dr", dr)

	sites := []string{"--prod", prod, "--dr", dr}
	switchover := append([]string{"lifeboat", "switchover", "--yes"}, sites...)
	s.must(switchover...)
	refused("a switchover has reversed it", sites...)
	verify := append([]string{"lifeboat", "verify"}, sites...)
	s.must(verify...)
	s.must(switchover...)
	s.must(verify...)
	require.Contains(t, s.must(slices.Concat(setup, sites, []string{"--update"})...), "HEALTHY", "the stream keeps its new topic")
	requireFollowing(t, on, shop)
}
