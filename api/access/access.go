// Package access says who a caller of the API is, and what the caller may do.
package access

import (
	"fmt"
	"strings"
)

// Rights is a set of rights.
type Rights uint8

const (
	// Read shows connectors, status and schemas, with secrets masked. Operate and Failover include it.
	Read Rights = 1 << iota
	// Operate changes connectors, offsets, schemas and log levels.
	Operate
	// Failover promotes a standby and reverses the chain.
	Failover
	// Worker takes tasks, whose configurations hold secrets, and reads and registers schemas.
	Worker

	// All is every right.
	All = Read | Operate | Failover | Worker
)

var rightNames = []string{"read", "operate", "failover", "worker"}

// Names lists the rights as people write them.
func (r Rights) Names() (names []string) {
	for i, name := range rightNames {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// ParseRights reads names of rights, separated by commas.
func ParseRights(text string) (rights Rights, err error) {
	for word := range strings.SplitSeq(text, ",") {
		var named Rights
		for i, name := range rightNames {
			if strings.EqualFold(strings.TrimSpace(word), name) {
				named = 1 << i
			}
		}
		if named == 0 {
			// The text is not quoted, since it may be a secret in the wrong column.
			return 0, fmt.Errorf("rights are any of %s, separated by commas", strings.Join(rightNames, ", "))
		}
		rights |= named
	}
	return rights, nil
}

// Caller is someone whom the API has recognised.
type Caller struct {
	Name   string `json:"name"`
	Rights Rights `json:"rights"`
}

// May reports whether the caller has any of the rights.
func (c Caller) May(needs Rights) bool {
	held := c.Rights
	if held&(Operate|Failover) != 0 {
		held |= Read
	}
	return held&needs != 0
}
