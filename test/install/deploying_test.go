package install

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// startUnit runs what `systemctl start` would, as far as its command and environment go.
func (s *shell) startUnit(name string) {
	s.t.Helper()
	template, instance, _ := strings.Cut(name, "@")
	if instance != "" {
		template += "@"
	}
	unit := *s
	unit.env = slices.Clone(s.env)
	for line := range strings.Lines(s.local(strings.ReplaceAll(read(s.t, root, "deploy/systemd", template+".service"), "%i", instance))) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
		case key == "Environment":
			unit.export(value)
		case key == "EnvironmentFile" && !strings.HasPrefix(value, "-"):
			unit.export(strings.Fields(read(s.t, value))...)
		case key == "ExecStart":
			unit.start("sh", "-c", "exec "+value)
			return
		}
	}
	s.t.Fatal(name, "has no ExecStart")
}

func TestTheProductionDeployment(t *testing.T) {
	t.Parallel()
	on, id := stacktest.Bare(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}})
	shop := openShop(t, on, "shop")
	backends, addresses := []stack.Backend{on.Prod, on.DR}, []string{freeAddress(t), freeAddress(t)}
	hosts := []*shell{newShell(t, installed(t)), newShell(t, installed(t))}
	certificate, err := servers.NewCertificate(t.TempDir())
	require.NoError(t, err)
	authority := read(t, certificate.Alone)
	settings := section{"deploying.md", "Settings"}.blocks(t, "ini")
	for i, host := range hosts {
		host.place("lifeboat.dr.example.com:8083", addresses[i], "lifeboat.prod.example.com:8083", addresses[1-i],
			"kafka.dr.example.com:9092", backends[i].Kafka.Bootstrap,
			"/etc/lifeboat", host.dir, "/var/log/lifeboat", host.dir, "/usr/local/bin", installed(t))
		host.export("MONGO_URI="+backends[i].Mongo.URI, "LIFEBOAT_GROUP_ID="+id)
		host.follow(credentials)
		hosts[1-i].write("peer.token", read(t, host.dir, "for-peer.token"))
		host.write("ca.pem", authority)
		host.write("api.pem", authority)
		host.write("api.key", read(t, certificate.WithKey))
		host.write("api.env", host.local(settings[0]))
		host.write("worker.env", host.local(settings[1]))
	}
	// On one machine the sites cannot both have /etc/lifeboat, so the two placeholders differ.
	operator := newShell(t, installed(t))
	operator.place("lifeboat.prod.example.com:8083", addresses[0], "lifeboat.dr.example.com:8083", addresses[1],
		"--prod-mongo '${directory:/etc/lifeboat", "--prod-mongo '${directory:"+hosts[0].dir,
		"--dr-mongo '${directory:/etc/lifeboat", "--dr-mongo '${directory:"+hosts[1].dir)
	operator.export("LIFEBOAT_STREAM=" + id)
	operator.write("ca.pem", authority)
	operator.write("prod.token", read(t, hosts[0].dir, "ann.token"))
	operator.write("dr.token", read(t, hosts[1].dir, "ann.token"))

	units := strings.FieldsSeq(regexp.MustCompile(`systemctl enable --now (.*)`).FindStringSubmatch(asRoot.commands(t))[1])
	for unit := range units {
		for _, host := range hosts {
			host.startUnit(unit)
		}
	}
	for i, address := range addresses {
		hosts[i].await("sh", "-c", `curl -sS --cacert ca.pem -u "monitor:$(cat monitor.token)" "https://$0/workers" | grep source | grep mirror | grep sink`, address)
	}
	require.Contains(t, operator.follow(startStream), "EQUAL by checksum")
	requireFollowing(t, on, shop)
	require.Contains(t, read(t, hosts[1].dir, "audit.jsonl"), `"caller":"ann"`)
}
