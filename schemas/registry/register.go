package registry

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// submitted returns the request's schema as a version with no id or number yet.
func (c *call) submitted() (version, error) {
	schema := c.body.Schema
	if len(schema.Schema) > maxSchemaBytes {
		return version{}, refuse(codeTooLarge, "the schema has %d bytes and the limit is %d", len(schema.Schema), maxSchemaBytes)
	}
	if strings.TrimSpace(schema.Schema) == "" {
		return version{}, refuse(codeBadSchema, `the request has no schema: send {"schema": "<the schema as a string>"}`)
	}
	if schema.Type == sr.TypeAvro {
		var compact bytes.Buffer
		_, err := decodeSchema(schema.Schema)
		if err == nil {
			err = json.Compact(&compact, []byte(strings.TrimPrefix(schema.Schema, byteOrderMark)))
		}
		if err != nil {
			return version{}, invalidSchema(err)
		}
		schema.Schema = compact.String()
	}
	if err := c.pinReferences(&schema); err != nil {
		return version{}, err
	}
	return version{Subject: c.subject, Schema: schema, digest: digestOf(schema)}, nil
}

func invalidSchema(cause error) error { return refuse(codeBadSchema, "Invalid schema: %v", cause) }

func register(c *call) (any, error) {
	hasID := c.body.ID != nil && *c.body.ID != unset
	mode := modeSetting.effective(c.state, c.subject)
	// A forced import does in one step what a change to IMPORT and back does in three.
	forced := hasID && c.flag("force") && mode != modeOverride
	if err := c.writable(); err != nil && !forced {
		return nil, err
	}
	v, err := c.submitted()
	if err != nil {
		return nil, err
	}
	importing := forced || mode == modeImport
	switch held, has := lastEqual(live(c.subjects[c.subject]), v); {
	case hasID && importing:
		return c.importVersion(v, *c.body.ID)
	case has && (!hasID || *c.body.ID == held.ID):
		return held, nil
	case importing:
		return nil, refuse(codeNotPermitted, "Subject %s is in IMPORT mode: give an id, or set its mode to READWRITE", c.subject)
	case hasID:
		return nil, refuse(codeNotPermitted, "Subject %s is not in IMPORT mode: leave out the id, or set its mode to IMPORT", c.subject)
	}
	return c.addVersion(v)
}

func (c *call) addVersion(v version) (any, error) {
	problems, err := c.incompatibilities(v, c.history())
	if err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return nil, refuse(codeIncompatible, "Schema being registered is incompatible with an earlier schema for subject %q, details: %s",
			c.subject, strings.Join(problems, "; "))
	}
	if v.Version = c.nextVersion(); c.body.Version > 0 && c.body.Version != v.Version {
		return nil, refuse(codeBadSchema, "the next version of %s is %d, not %d", c.subject, v.Version, c.body.Version)
	}
	if twin, ok := lastEqual(c.scope(global), v); ok {
		v.ID = twin.ID
		return c.store(v, c.nextID)
	}
	for v.ID = c.nextID; len(c.ids[v.ID]) > 0; {
		v.ID++
	}
	return c.store(v, v.ID+1)
}

// importVersion takes what another registry has accepted, so it does not
// judge the schema, and takes any schema type.
func (c *call) importVersion(v version, id int) (any, error) {
	if id < 0 {
		return nil, refuse(codeBadSchema, "id %d is negative", id)
	}
	uses := c.uses(id)
	if len(uses) > 0 && uses[0].digest != v.digest {
		return nil, refuse(codeNotPermitted, "Overwrite new schema with id %d is not permitted: subject %s has another schema under it", id, uses[0].Subject)
	}
	if _, err := c.sources(v.Schema); err != nil {
		return nil, invalidSchema(err)
	}
	v.ID, v.Version = id, c.body.Version
	if v.Version <= 0 {
		if i := slices.IndexFunc(uses, func(use version) bool { return use.Subject == c.subject && !use.Deleted }); i >= 0 {
			return uses[i], nil
		}
		v.Version = c.nextVersion()
	}
	if held, ok := c.at(c.subject, v.Version); ok && held.ID != id {
		return nil, refuse(codeNotPermitted, "version %d of %s already has the schema with id %d", v.Version, c.subject, held.ID)
	}
	if id >= c.nextID && id < lastBlock {
		return c.store(v, (id/idBlock+1)*idBlock+1)
	}
	return c.store(v, c.nextID)
}

// store records the next id too, so that no id is used again after a hard delete.
func (c *call) store(v version, nextID int) (any, error) {
	if v.ID > math.MaxInt32 || v.Version > math.MaxInt32 {
		return nil, refuse(codeBadSchema, "ids and versions go up to %d", math.MaxInt32)
	}
	c.record(putVersion(v), change{recordKey{Kind: kindNoop}, &recordValue{NextID: nextID}})
	return v, nil
}

func (c *call) nextVersion() int {
	if versions := c.subjects[c.subject]; len(versions) > 0 {
		return versions[len(versions)-1].Version + 1
	}
	return 1
}
