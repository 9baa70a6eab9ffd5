package sink

import (
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// mapping gives PROD's databases their names on DR.
type mapping struct {
	to map[string]string
	// from is the reverse.
	from map[string]string
}

func parseMapping(pairs []string) (mapping, error) {
	m := mapping{to: map[string]string{}, from: map[string]string{}}
	for _, pair := range pairs {
		from, to, _ := strings.Cut(pair, ":")
		from, to = strings.TrimSpace(from), strings.TrimSpace(to)
		if !mongodb.IsDatabaseName(from) || !mongodb.IsDatabaseName(to) {
			return m, fmt.Errorf("%q is not a pair of database names: write prod:dr", pair)
		}
		if m.to[from] != "" || m.from[to] != "" {
			return m, fmt.Errorf("%q repeats a database: each may stand once on each side", pair)
		}
		m.to[from], m.from[to] = to, from
	}
	return m, nil
}

// onPROD is the name on PROD of a namespace on DR, if one of PROD's could be there.
func (m mapping) onPROD(ns mongodb.Namespace) (mongodb.Namespace, bool) {
	if from := m.from[ns.Database()]; from != "" {
		return mongodb.NamespaceOf(from, ns.Collection()), true
	}
	return ns, m.to[ns.Database()] == ""
}

// onDR is where a namespace of PROD lives on DR.
func (m mapping) onDR(ns mongodb.Namespace) (mongodb.Namespace, error) {
	if len(m.to) == 0 {
		return ns, nil
	}
	if to := m.to[ns.Database()]; to != "" {
		return mongodb.NamespaceOf(to, ns.Collection()), nil
	}
	if m.from[ns.Database()] != "" {
		return "", stop("sink.mapping_collision",
			fmt.Sprintf("PROD has a database %q, and %s gives that name to another", ns.Database(), DatabaseMap.Name()),
			"add a pair that gives this database another name on DR, then restart the sink's task")
	}
	return ns, nil
}
