package registry

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

func encoded(id int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

func using(ids ...int) (records []kafka.Record) {
	for _, id := range ids {
		records = append(records, kafka.Record{Key: []byte("key"), Value: encoded(id)})
	}
	return records
}

func carrierTo(target *site, origin Origin) *Carrier {
	carrier := NewCarrier(origin, target.Client)
	target.t.Cleanup(carrier.Close)
	return carrier
}

// eachOrigin runs a test for both ways of reading the source registry.
func eachOrigin(t *testing.T, test func(t *testing.T, prod, dr *site, carrier *Carrier)) {
	for name, origin := range map[string]func(*site) Origin{
		"topic": func(s *site) Origin { return FromTopic(cluster, s.topic) },
		"url":   func(s *site) Origin { return FromRegistry(s.Client) },
	} {
		t.Run(name, func(t *testing.T) {
			prod, dr := newSite(t), newSite(t)
			test(t, prod, dr, carrierTo(dr, origin(prod)))
		})
	}
}

func TestCarriesKeysValuesAndReferences(t *testing.T) {
	eachOrigin(t, func(t *testing.T, prod, dr *site, carrier *Carrier) {
		prod.add("unused", order)
		prod.add("Address", address)
		prod.ok("POST /subjects/people-value/versions", body(customer, refersTo("Address")))
		records := []kafka.Record{{Key: encoded(prod.add("people-key", `"string"`)), Value: encoded(3)}, {}}
		dr.ok("PUT /mode/people-key", `{"mode":"READONLY"}`)
		require.NoError(t, carrier.Carry(t.Context(), "people", records))

		prod.ok("DELETE /subjects/unused", "")
		dr.shows("/schemas", prod.ok("GET /schemas", ""))
		dr.shows("/mode/people-key", `{"mode":"READONLY"}`)
		dr.refuses("GET /mode/people-value", "", codeNoMode)

		before := prod.requests.Load() + dr.requests.Load()
		require.NoError(t, carrier.Carry(t.Context(), "people", records))
		require.Equal(t, before, prod.requests.Load()+dr.requests.Load())

		require.NoError(t, carrier.Carry(t.Context(), "old", using(1)))
		dr.shows("/schemas/ids/1", body(order))
	})
}

func TestBinaryValuesAreNotSchemas(t *testing.T) {
	eachOrigin(t, func(t *testing.T, prod, dr *site, carrier *Carrier) {
		prod.add("t-value", order)
		var records []kafka.Record
		for id := -10; id < 10_000; id++ {
			records = append(records, using(id)...)
		}
		before := prod.requests.Load()
		require.NoError(t, carrier.Carry(t.Context(), "t", records))
		require.Less(t, prod.requests.Load()-before, int64(10))
		require.Equal(t, idSet{1: true}, carrier.known("t"))

		// An id that was noise a moment ago is carried once it is real.
		require.NoError(t, carrier.Carry(t.Context(), "t", using(prod.add("t-value", optional))))
		dr.shows("/subjects/t-value/versions", `[1,2]`)
	})
}

func TestIDConflictHasARemedyThatWorks(t *testing.T) {
	eachOrigin(t, func(t *testing.T, prod, dr *site, carrier *Carrier) {
		records := using(prod.add("t-value", order))
		dr.add("local", address)
		conflict := requireFault(t, carrier.Carry(t.Context(), "t", records), "registry.id_conflict")
		request := regexp.MustCompile(`DELETE \S+`).FindString(conflict.Remedy)
		dr.ok(request, "")
		dr.ok(request+"?permanent=true", "")
		require.NoError(t, carrier.Carry(t.Context(), "t", records))
		dr.shows("/schemas/ids/1", body(order))
	})
}

func TestTopicOriginNeedsNeitherTopicNorServer(t *testing.T) {
	topic, dr := newTopic(), newSite(t)
	carrier := carrierTo(dr, FromTopic(cluster, topic))
	require.NoError(t, carrier.Carry(t.Context(), "t", using(1)))
	prod := openSite(t, topic)
	prod.add("t-value", order)
	prod.stop()
	require.NoError(t, carrier.Carry(t.Context(), "t", using(1)))
	dr.shows("/schemas/ids/1", body(order))
}

func TestTasksCarryTheSameSchemaAtOnce(t *testing.T) {
	prod, dr := newSite(t), newSite(t)
	records := using(prod.add("t-value", order))
	var group sync.WaitGroup
	for range 4 {
		carrier := carrierTo(dr, FromRegistry(prod.Client))
		group.Go(func() { assert.NoError(t, carrier.Carry(t.Context(), "t", records)) })
	}
	group.Wait()
	dr.shows("/subjects/t-value/versions", `[1]`)
	dr.refuses("GET /mode/t-value", "", codeNoMode)
}

func TestFailoverAndBack(t *testing.T) {
	prod, dr := newSite(t), newSite(t)
	there, back := carrierTo(dr, FromTopic(cluster, prod.topic)), carrierTo(prod, FromTopic(cluster, dr.topic))
	shared := prod.add("out-value", order)
	require.NoError(t, there.Carry(t.Context(), "out", using(shared)))
	neverCarried := prod.add("out-value", optional)

	require.Equal(t, shared, dr.add("back-value", order))
	assigned := dr.add("out-value", record("Order"))
	require.NotEqual(t, neverCarried, assigned)
	require.NoError(t, back.Carry(t.Context(), "back", using(shared)))
	require.NoError(t, back.Carry(t.Context(), "out", using(assigned)))
	prod.shows("/schemas/ids/1/subjects", `["back-value","out-value"]`)
	// Each site has its own version 2 of the subject, and keeps it.
	prod.shows(fmt.Sprintf("/schemas/ids/%d/subjects", assigned), fmt.Sprintf(`["%s%d"]`, sparePrefix, assigned))
	prod.shows("/subjects/out-value/versions/latest/schema", optional)

	require.NotEqual(t, prod.add("p", `"int"`), dr.add("d", `"long"`))
}

func TestOtherSchemaTypesAreCarried(t *testing.T) {
	prod, dr := newSite(t), newSite(t)
	proto := body(`syntax = "proto3";`, `"schemaType":"PROTOBUF"`)
	prod.ok("PUT /mode", `{"mode":"IMPORT"}`)
	prod.ok("POST /subjects/t-value/versions", `{"id":9,`+proto[1:])
	require.NoError(t, carrierTo(dr, FromRegistry(prod.Client)).Carry(t.Context(), "t", using(9)))
	dr.shows("/schemas/ids/9", proto)
}
func TestEqualTextWithAnotherReferenceIsAConflict(t *testing.T) {
	prod, dr := newSite(t), newSite(t)
	prod.add("Address", address)
	dr.add("Address", record("Address"))
	for _, s := range []*site{prod, dr} {
		s.ok("POST /subjects/t-value/versions", body(customer, refersTo("Address")))
	}
	err := carrierTo(dr, FromRegistry(prod.Client)).Carry(t.Context(), "t", using(2))
	require.Contains(t, requireFault(t, err, "registry.id_conflict").Remedy, "/subjects/Address/versions/1")
}
