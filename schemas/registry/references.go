package registry

import (
	"fmt"
	"slices"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"
)

// These bound a schema together with all that it refers to, directly or not.
const (
	maxReferences    = 100
	maxResolvedBytes = 2 << 20
)

// pinReferences turns "the latest version" into its number.
func (s *state) pinReferences(schema *sr.Schema) error {
	if len(schema.References) > maxReferences {
		return refuse(codeBadSchema, "the schema has more than %d references", maxReferences)
	}
	schema.References = slices.Clone(schema.References)
	for i, ref := range schema.References {
		if versions := live(s.subjects[ref.Subject]); ref.Version == latest && len(versions) > 0 {
			schema.References[i].Version = versions[len(versions)-1].Version
		}
	}
	return nil
}

// sources lists the texts that make up a schema, each after those it refers to.
func (s *state) sources(schema sr.Schema) (texts []string, err error) {
	seen, size := map[int]bool{}, 0
	var visit func(sr.Schema) error
	visit = func(schema sr.Schema) error {
		if size += len(schema.Schema); size > maxResolvedBytes || len(seen) > maxReferences {
			return fmt.Errorf("its references pass the limit of %d schemas or %d bytes", maxReferences, maxResolvedBytes)
		}
		for _, ref := range schema.References {
			target, ok := s.at(ref.Subject, ref.Version)
			if !ok {
				return fmt.Errorf("reference %q names version %d of subject %q, which does not exist", ref.Name, ref.Version, ref.Subject)
			}
			if seen[target.ID] {
				continue
			}
			seen[target.ID] = true
			if err := visit(target.Schema); err != nil {
				return err
			}
		}
		texts = append(texts, schema.Schema)
		return nil
	}
	err = visit(schema)
	return texts, err
}

// resolve parses a schema with its references.
func (s *state) resolve(schema sr.Schema) (avro.Schema, error) {
	if schema.Type != sr.TypeAvro {
		return nil, fmt.Errorf("its type is %s, and this registry checks only AVRO", schema.Type)
	}
	texts, err := s.sources(schema)
	if err != nil {
		return nil, err
	}
	return parse(texts...)
}
