package sink

import (
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// mapping gives PROD's databases their names on DR.
type mapping struct {
	to map[string]string
	// taken are the names on DR that a renamed database uses.
	taken map[string]bool
}

func parseMapping(pairs []string) (mapping, error) {
	m := mapping{to: map[string]string{}, taken: map[string]bool{}}
	for _, pair := range pairs {
		from, to, _ := strings.Cut(pair, ":")
		from, to = strings.TrimSpace(from), strings.TrimSpace(to)
		if !legalDatabase(from) || !legalDatabase(to) {
			return m, fmt.Errorf("%q is not a pair of database names: write prod:dr", pair)
		}
		if m.to[from] != "" || m.taken[to] {
			return m, fmt.Errorf("%q repeats a database: each may stand once on each side", pair)
		}
		m.to[from], m.taken[to] = to, true
	}
	return m, nil
}

func legalDatabase(name string) bool {
	const longest = 63
	return name != "" && len(name) <= longest && !strings.ContainsAny(name, "/\\. \"$\x00") && mongodb.Namespace(name).HoldsUserData()
}

// onDR is where a namespace of PROD lives on DR.
func (m mapping) onDR(ns mongodb.Namespace) (mongodb.Namespace, error) {
	if len(m.to) == 0 {
		return ns, nil
	}
	if to := m.to[ns.Database()]; to != "" {
		return mongodb.NamespaceOf(to, ns.Collection()), nil
	}
	if m.taken[ns.Database()] {
		return "", stop("sink.mapping_collision",
			fmt.Sprintf("PROD has a database %q, and %s gives that name to another", ns.Database(), databaseMap.Name()),
			"add a pair that gives this database another name on DR, then restart the sink's task")
	}
	return ns, nil
}
