package data

import (
	"cmp"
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
	index   map[any]int
	// buckets is the size of Java's table, or 0 for the order of insertion.
	buckets int
}

// DefaultCapacity is that of a Java HashMap for which none is named.
const DefaultCapacity = 16

// NewHashMap returns a map ordered like a Java HashMap of that initial capacity.
func NewHashMap(capacity int) *Map {
	return &Map{buckets: 1 << bits.Len(uint(max(capacity, 1)-1))}
}

// HashCopy copies the map as Java's HashMap does.
func (m *Map) HashCopy() *Map {
	clone := NewHashMap(DefaultCapacity)
	if m.Len() > 0 {
		clone = NewHashMap(m.Len()*4/3 + 1)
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
	if i, found := m.index[key]; found {
		return m.entries[i].Value, true
	}
	return nil, false
}

// Get gives the value under a text key, or nil.
func (m *Map) Get(key string) any {
	value, _ := m.Lookup(key)
	return value
}

// Put sets a key. Keys that are bytes or arrays never count as equal.
func (m *Map) Put(key, value any) {
	if kind := TypeOf(key); kind != TypeBytes && kind != TypeArray {
		if i, found := m.index[key]; found {
			m.entries[i].Value = value
			return
		}
		if m.index == nil {
			m.index = map[any]int{}
		}
		m.index[key] = len(m.entries)
	}
	m.entries = append(m.entries, Entry{key, value})
	if len(m.entries) > m.buckets*3/4 {
		m.buckets *= 2
	}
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
	sorted := slices.Clone(m.entries)
	slices.SortStableFunc(sorted, func(a, b Entry) int { return cmp.Compare(m.bucket(a.Key), m.bucket(b.Key)) })
	return sorted
}

func (m *Map) bucket(key any) uint32 {
	var hash uint32
	switch key := key.(type) {
	case string:
		for _, unit := range utf16.Encode([]rune(key)) {
			hash = 31*hash + uint32(unit)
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
