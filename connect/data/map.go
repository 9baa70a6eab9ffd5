package data

import (
	"math"
	"math/bits"
	"slices"
	"unicode/utf16"
)

// Entry is one pair of a Map.
type Entry struct{ Key, Value any }

// Map is a map with a fixed order. The zero Map keeps the order of insertion.
// One from NewHashMap has the order of Java's HashMap, which decides the bytes
// that Kafka Connect writes for data without a schema, and so a key's partition.
type Map struct {
	entries []Entry
	// index is nil while there are few entries.
	index map[any]int
	// buckets is the size of Java's table, or 0 for the order of insertion.
	buckets int
}

// DefaultCapacity is that of a Java HashMap for which none is named.
const DefaultCapacity = 16

// NewHashMap returns a map ordered like a Java HashMap of that initial capacity.
func NewHashMap(capacity int) *Map {
	return &Map{buckets: 1 << bits.Len(uint(max(capacity, 1)-1))}
}

// HashCopy copies the map as Java's HashMap does since release 19.
func (m *Map) HashCopy() *Map {
	clone := NewHashMap(DefaultCapacity)
	if m.Len() > 0 {
		clone = NewHashMap((m.Len()*4 + 2) / 3)
	}
	for _, entry := range m.Entries() {
		clone.Put(entry.Key, entry.Value)
	}
	return clone
}

// Len is the number of entries.
func (m *Map) Len() int { return len(m.entries) }

// Lookup finds the value under a text key.
func (m *Map) Lookup(key string) (value any, found bool) {
	if i := m.find(key); i >= 0 {
		return m.entries[i].Value, true
	}
	return nil, false
}

// Get gives the value under a text key, or nil.
func (m *Map) Get(key string) any {
	value, _ := m.Lookup(key)
	return value
}

// find takes a key that can be compared, and gives its place or -1.
func (m *Map) find(key any) int {
	if m.index == nil {
		return slices.IndexFunc(m.entries, func(entry Entry) bool { return entry.Key == key })
	}
	if i, found := m.index[key]; found {
		return i
	}
	return -1
}

func canRepeat(key any) bool {
	switch key.(type) {
	case []byte, []any:
		return true
	}
	return false
}

// Put sets a key. Keys that are bytes or arrays never count as equal.
func (m *Map) Put(key, value any) {
	const firstRoom, few = 4, 32
	if !canRepeat(key) {
		if i := m.find(key); i >= 0 {
			m.entries[i].Value = value
			return
		}
	}
	if m.entries == nil {
		m.entries = make([]Entry, 0, firstRoom)
	}
	m.entries = append(m.entries, Entry{key, value})
	if len(m.entries) > m.buckets*3/4 {
		m.buckets *= 2
	}
	unindexed := len(m.entries) - 1
	if len(m.entries) == few {
		m.index, unindexed = map[any]int{}, 0
	}
	for i := unindexed; m.index != nil && i < len(m.entries); i++ {
		if !canRepeat(m.entries[i].Key) {
			m.index[m.entries[i].Key] = i
		}
	}
}

// Hashed changes each value, and then orders the map as if it had been filled
// from NewHashMap(DefaultCapacity). It is for a map that no one else has yet.
func (m *Map) Hashed(change func(Entry) (any, error)) (_ *Map, err error) {
	for i := range m.entries {
		if m.entries[i].Value, err = change(m.entries[i]); err != nil {
			return nil, err
		}
	}
	for m.buckets = DefaultCapacity; len(m.entries) > m.buckets*3/4; {
		m.buckets *= 2
	}
	return m, nil
}

// Without returns a copy that lacks the keys.
func (m *Map) Without(keys []string) *Map {
	rest := &Map{buckets: m.buckets}
	for _, entry := range m.entries {
		if key, isText := entry.Key.(string); !isText || !slices.Contains(keys, key) {
			rest.Put(entry.Key, entry.Value)
		}
	}
	return rest
}

// Entries lists the pairs in order. The caller must not change the list.
func (m *Map) Entries() []Entry {
	if m.buckets == 0 {
		return m.entries
	}
	// Each rank is a bucket and then a place, so ties keep the order of insertion.
	ranks := make([]uint64, 0, 32)
	for i, entry := range m.entries {
		ranks = append(ranks, uint64(m.bucket(entry.Key))<<32|uint64(i))
	}
	slices.Sort(ranks)
	sorted := make([]Entry, len(ranks))
	for i, rank := range ranks {
		sorted[i] = m.entries[uint32(rank)]
	}
	return sorted
}

func (m *Map) bucket(key any) uint32 {
	var hash uint32
	switch key := key.(type) {
	case string:
		for _, r := range key {
			if r > math.MaxUint16 {
				high, low := utf16.EncodeRune(r)
				hash, r = 31*hash+uint32(high), low
			}
			hash = 31*hash + uint32(r)
		}
	case int8:
		hash = uint32(key)
	case int16:
		hash = uint32(key)
	case int32:
		hash = uint32(key)
	case int64:
		hash = uint32(key ^ key>>32)
	}
	return (hash ^ hash>>16) & uint32(m.buckets-1)
}
