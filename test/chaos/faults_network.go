package chaos

import (
	"bytes"
	"context"
	"math/rand/v2"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
)

// The names by which the servers know lifeboat's connections.
const (
	mongoClient  = "lifeboat"
	sourceClient = "lifeboat-source"
	mirrorClient = "lifeboat-mirror"
	sinkClient   = "lifeboat-sink"
)

// pastTimeouts outlasts a lease, a silent connection and a Kafka transaction.
const pastTimeouts = 13 * time.Second

// lieInWait is how long a fault waits for its target, which other faults may be holding up.
const lieInWait = 10 * time.Second

// Kafka's API keys.
const produceKey, endTxnKey = 0, 26

// link is one hop's connections to one cluster.
type link struct {
	name, client string
	side         side
}

var (
	fromMongo = link{"MongoDB PROD to source", mongoClient, prod}
	toKafka   = link{"source to Kafka PROD", sourceClient, prod}
	wan       = link{"Kafka PROD to mirror", mirrorClient, prod}
	toKafkaDR = link{"mirror to Kafka DR", mirrorClient, dr}
	fromKafka = link{"Kafka DR to sink", sinkClient, dr}
	toMongo   = link{"sink to MongoDB DR", mongoClient, dr}
)

func (t *trial) harm(l link, harm *proxy.Harm) (end func()) {
	if harm.Client = l.client; l.client == mongoClient {
		return t.rig.mongo[l.side].Begin(harm)
	}
	return t.rig.kafka[l.side].Begin(harm)
}

func linkFault(name string, cost cost, l link, harm func() *proxy.Harm) fault {
	return fault{name: "network: " + name, cost: cost, target: l.name, inject: func(ctx context.Context, t *trial, dice *rand.Rand) error {
		h := harm()
		defer t.harm(l, h)()
		if err := awaitHit(ctx, h); err != nil {
			return err
		}
		if cost == slow && !h.Forget {
			return sleep(ctx, pastTimeouts)
		}
		return hold(ctx, dice)
	}}
}

func awaitHit(ctx context.Context, h *proxy.Harm) error {
	for began := time.Now(); h.Hits() == 0; {
		if time.Since(began) > lieInWait || sleep(ctx, 20*time.Millisecond) != nil {
			return errMissed
		}
	}
	return nil
}

func networkFaults() (faults []fault) {
	for _, l := range []link{fromMongo, toKafka, wan, toKafkaDR, fromKafka, toMongo} {
		faults = append(faults,
			linkFault("link cut", quick, l, func() *proxy.Harm { return &proxy.Harm{Cut: true} }),
			linkFault("link hangs past every timeout", slow, l, func() *proxy.Harm { return &proxy.Harm{Hang: true} }),
			linkFault("open connections go silent for good", slow, l, func() *proxy.Harm { return &proxy.Harm{Forget: true} }),
		)
	}
	for _, l := range []link{wan, toMongo} {
		faults = append(faults,
			linkFault("link hangs", quick, l, func() *proxy.Harm { return &proxy.Harm{Hang: true} }),
			linkFault("link slowed to 50 KB/s", quick, l, func() *proxy.Harm { return &proxy.Harm{Rate: 50_000} }),
			linkFault("100 ms of delay each way", quick, l, func() *proxy.Harm { return &proxy.Harm{Delay: 100 * time.Millisecond} }),
		)
	}
	for _, l := range []link{wan, fromKafka} {
		faults = append(faults, linkFault("a bit flips in fetched records", quick, l, func() *proxy.Harm { return &proxy.Harm{Garble: flipBit} }))
	}
	for _, l := range []link{toKafka, toKafkaDR} {
		faults = append(faults,
			linkFault("Produce arrives after its sender gave up", quick, l, strayKafka(produceKey)),
			linkFault("EndTxn arrives after its sender gave up", quick, l, strayKafka(endTxnKey)),
		)
	}
	return append(faults, linkFault("commitTransaction arrives after its sender gave up", quick, toMongo, func() *proxy.Harm {
		return &proxy.Harm{Abandon: true, Stray: func(request []byte) bool { return bytes.Contains(request, []byte("commitTransaction\x00")) }}
	}))
}

// flipBit changes the value of a ledger's field, which nothing but Kafka's checksum guards.
func flipBit(reply []byte) bool {
	_, value, found := bytes.Cut(reply, []byte("hash\x00"))
	if !found || len(value) == 0 {
		return false
	}
	value[0] ^= 1
	return true
}

// strayKafka picks a request by its API key, which follows its length.
func strayKafka(key byte) func() *proxy.Harm {
	return func() *proxy.Harm {
		return &proxy.Harm{Abandon: true, Stray: func(request []byte) bool {
			return len(request) > 32 && request[4] == 0 && request[5] == key && bytes.Contains(request[:32], []byte("lifeboat"))
		}}
	}
}
