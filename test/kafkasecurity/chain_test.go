package kafkasecurity

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func (b *broker) grant(t *testing.T, user, kind, name, operations string) {
	resource := sarama.Resource{ResourceName: strings.TrimSuffix(name, "*"), ResourcePatternType: sarama.AclPatternLiteral}
	if resource.ResourceName != name {
		resource.ResourcePatternType = sarama.AclPatternPrefixed
	}
	require.NoError(t, resource.ResourceType.UnmarshalText([]byte(kind)))
	rights := &sarama.ResourceAcls{Resource: resource}
	for operation := range strings.SplitSeq(operations, ", ") {
		acl := &sarama.Acl{Principal: "User:" + user, Host: "*", PermissionType: sarama.AclPermissionAllow}
		require.NoError(t, acl.Operation.UnmarshalText([]byte(operation)))
		rights.Acls = append(rights.Acls, acl)
	}
	require.NoError(t, b.admin.CreateACLs([]*sarama.ResourceAcls{rights}))
}

var aclRow = regexp.MustCompile("(?m)^\\| (both|PROD|DR) \\| (\\w+) \\| (\\w+) \\| `(.*)` \\| (.*) \\|$")

func grantAsDocumented(t *testing.T, root string) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "kafka-security.md"))
	require.NoError(t, err)
	for _, row := range aclRow.FindAllStringSubmatch(string(page), -1) {
		for site, b := range map[string]*broker{"PROD": &prod, "DR": &dr} {
			if row[1] == site || row[1] == "both" {
				b.grant(t, row[2], row[3], row[4], row[5])
			}
		}
	}
}

// startStack gives each process a user of its own. The mirror reads PROD on another listener.
func startStack(t *testing.T) *stack.Stack {
	root, err := servers.ModuleRoot()
	require.NoError(t, err)
	grantAsDocumented(t, root)
	prod.setPassword(t, "source", secret)
	prod.setPassword(t, "mirror", secret)
	_, err = servers.RunTool(t.Context(), "go", "build", "-C", root, "-o", file("lifeboat"), "./cmd/lifeboat")
	require.NoError(t, err)

	through := func(b broker) stack.Backend {
		return stack.Backend{Kafka: &servers.Kafka{Bootstrap: b.listeners["SASL_SSL"]}}
	}
	on, err := stack.StartServers(t.Context(), home, stack.ServerOptions{KafkaOf: &stack.Servers{Prod: through(prod), DR: through(dr)}})
	require.NoError(t, err)
	t.Cleanup(on.Stop)
	flag := func(lines ...string) []string {
		return []string{"--kafka-config", properties(t, append(lines, "security.protocol=SASL_SSL", trust)...)}
	}
	s, err := stack.Start(t.Context(), home, on, stack.Options{Binary: file("lifeboat"), Args: map[string][]string{
		stack.ProdAPI: flag(login("PLAIN", "api", secret)),
		stack.DRAPI:   flag(login("PLAIN", "api", secret)),
		stack.Source:  flag(login("SCRAM-SHA-512", "source", secret)),
		stack.Sink:    flag(login("PLAIN", "sink", secret)),
		stack.Mirror: flag(newIssuer(t, time.Hour).login("mirror", secret),
			"far.bootstrap.servers="+prod.listeners["SASL_PLAINTEXT"], "far.security.protocol=SASL_PLAINTEXT",
			strings.ReplaceAll(login("SCRAM-SHA-256", "mirror", secret), "sasl.", "far.sasl.")),
	}})
	require.NoError(t, err)
	t.Cleanup(func() {
		s.Stop()
		for _, process := range s.Processes {
			if assert.NotContains(t, process.LogTail(10000), secret) && t.Failed() {
				t.Log(process.LogTail(25))
			}
		}
	})
	return s
}

func TestChainRunsWithTheDocumentedRights(t *testing.T) {
	s := startStack(t)
	chain, shop := s.Chain(""), workload.NewShop(s.Prod.Client.Database("shop"), 1)
	replicates := func() {
		require.NoError(t, shop.Write(t.Context(), workload.Inserts, 100))
		require.NoError(t, chain.Create(t.Context()))
		_, err := s.AwaitEqual(t.Context(), chain, compare.Options{TTL: compare.TTLParked})
		require.NoError(t, err)
	}
	const prefix = "source.cluster."
	chain.Mirror.Config[prefix+"bootstrap.servers"] = prod.listeners["SASL_PLAINTEXT"]
	replicates()

	asSource, err := reach(t, prod.listeners["SASL_SSL"],
		open(t, properties(t, "security.protocol=SASL_SSL", trust, login("SCRAM-SHA-512", "source", secret))))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		groups, _ := asSource.GroupOffsets(t.Context(), "lifeboat-mirror-", chain.Topic)
		return len(groups) == 1
	}, patience, pause)

	chain.Mirror.Config[prefix+"bootstrap.servers"] = prod.listeners["SASL_SSL"]
	chain.Mirror.Config[prefix+"security.protocol"] = "SASL_SSL"
	chain.Mirror.Config[prefix+"ssl.truststore.certificates"] = contents(t, "ca.crt")
	chain.Mirror.Config[prefix+"sasl.mechanism"] = "SCRAM-SHA-512"
	chain.Mirror.Config[prefix+"sasl.jaas.config"] = `a.B required username="mirror" password="` + secret + `";`
	require.NoError(t, chain.Mirror.Put(t.Context()))
	replicates()
	for api, state := range map[*stack.API]status.State{s.Prod.API: status.Sending, s.DR.API: status.Healthy} {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var report status.Report
			require.NoError(c, api.Call(t.Context(), http.MethodGet, "/status", nil, &report))
			require.Equal(c, state, report.State, report.Detail)
			require.Equal(c, status.Flowing, report.Streams[0].Hops[1].State, "Kafka PROD can be watched")
		}, patience, pause)
	}
	for _, process := range s.Processes {
		require.NotContains(t, process.LogTail(10000), "not authorized")
	}
	warnsOnceWithoutItsGroup(t, s.Process(stack.Mirror))
	replicates()
	guardsItsSecrets(t, chain.Mirror)
}

func warnsOnceWithoutItsGroup(t *testing.T, mirror *servers.Process) {
	_, err := prod.admin.DeleteACL(sarama.AclFilter{
		ResourceType: sarama.AclResourceGroup, ResourcePatternTypeFilter: sarama.AclPatternAny,
		Principal: new("User:mirror"), Operation: sarama.AclOperationAny, PermissionType: sarama.AclPermissionAny,
	}, false)
	require.NoError(t, err)
	warnings := func() int { return strings.Count(mirror.LogTail(10000), "needs Read on the group") }
	require.Eventually(t, func() bool { return warnings() > 0 }, patience, pause)
	require.Never(t, func() bool { return warnings() > 1 }, 3*time.Second, pause)
}

func guardsItsSecrets(t *testing.T, mirror *stack.Connector) {
	var shown json.RawMessage
	require.NoError(t, mirror.Call(t.Context(), http.MethodGet, "/config", nil, &shown))
	require.NotContains(t, string(shown), secret)
	require.NoError(t, mirror.Call(t.Context(), http.MethodPut, "/config", shown, nil))
	require.NoError(t, mirror.Call(t.Context(), http.MethodPatch, "/config", map[string]string{"tasks.max": "2"}, nil))

	const resend, jaas = "send the real secret", "source.cluster.sasl.jaas.config"
	moved := json.RawMessage(strings.Replace(string(shown), prod.listeners["SASL_SSL"], dr.listeners["SASL_SSL"], 1))
	require.ErrorContains(t, mirror.Call(t.Context(), http.MethodPut, "/config", moved, nil), resend)
	for _, c := range []struct{ key, value, jaas, want string }{
		{"bootstrap.servers", dr.listeners["SASL_SSL"], "", resend},
		{"security.protocol", "SASL_PLAINTEXT", "", resend},
		{"ssl.keystore.location", file("api.pem"), mirror.Config[jaas], "--kafka-config"},
		{"sasl.oauthbearer.token.endpoint.url", "FILE:" + file("token"), mirror.Config[jaas], "--kafka-config"},
	} {
		patch := map[string]string{"source.cluster." + c.key: c.value}
		if c.jaas != "" {
			patch[jaas] = c.jaas
		}
		err := mirror.Call(t.Context(), http.MethodPatch, "/config", patch, nil)
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), secret)
	}
}
