package mongosink

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

var backlog = flag.Int("backlog", 40_000, "the number of records in each benchmark")

func cpuSeconds(b *testing.B, of *servers.Process) float64 {
	times, err := (&process.Process{Pid: int32(of.PID())}).TimesWithContext(b.Context())
	require.NoError(b, err)
	return times.User + times.System
}

// BenchmarkSinks gives each worker the same backlog twice, and measures the second time, when the JVM is warm.
// The cost of starting the connector is included.
func BenchmarkSinks(b *testing.B) {
	b.Run("change events", func(b *testing.B) {
		b.Run("fill", func(b *testing.B) {
			source := javaSource(b, "events", 1, "output.format.value=bson value.converter="+byteArrays)
			require.NoError(b, workload.NewShop(source, 1).Write(b.Context(), workload.Mixed, *backlog))
			require.Eventually(b, func() bool { return recordsIn(b, "events") > int64(*backlog) }, 3*time.Minute, 100*time.Millisecond)
		})
		race(b, "events", "topics=events collection=orders value.converter="+byteArrays+changeEvents)
	})
	fill(b, "orders", orders(b)...)
	b.Run("JSON text", func(b *testing.B) { race(b, "text", "topics=orders") })
	b.Run("JsonConverter", func(b *testing.B) {
		race(b, "converted", "topics=orders value.converter.schemas.enable=false value.converter="+json)
	})
}

// orders gives the shop's documents as JSON that has no type wrappers.
func orders(b *testing.B) (records []string) {
	shop := site.Client.Database("orders")
	require.NoError(b, workload.NewShop(shop, 1).Write(b.Context(), workload.Inserts, *backlog))
	for _, collection := range workload.ShopCollections {
		for _, order := range read(b, shop.Collection(collection), "_id") {
			text, err := bson.MarshalExtJSON(order, false, false)
			require.NoError(b, err)
			records = append(records, strings.ReplaceAll(string(text), `"$`, `"`))
		}
	}
	return records
}

func race(b *testing.B, name, config string) {
	for _, r := range []*runtime{java, ours} {
		b.Run(r.name, func(b *testing.B) {
			for round := range 2 {
				began, worker, server := time.Now(), cpuSeconds(b, r.process), cpuSeconds(b, site.Mongo.Members[0])
				s := r.sink(b, fmt.Sprint("race_", name, round), config+" consumer.override.max.poll.records=5000 connection.uri="+site.Mongo.URI+"&w=1&retryWrites=false")
				end := recordsIn(b, s.Config["topics"])
				// Asking the worker for its status would cost it CPU.
				require.Eventually(b, func() bool { return s.offsets(s.Config["topics"]) == end }, 3*time.Minute, 50*time.Millisecond, "%s has not drained", s.Name)
				b.ReportMetric(float64(*backlog)/(cpuSeconds(b, r.process)-worker), "records/worker-CPU-s")
				b.ReportMetric(float64(*backlog)/(cpuSeconds(b, site.Mongo.Members[0])-server), "records/mongod-CPU-s")
				b.ReportMetric(float64(time.Since(began))/float64(*backlog), "ns/op")
				require.NoError(b, s.Delete(b.Context()))
				require.NoError(b, s.database().Drop(b.Context()))
			}
		})
	}
}
