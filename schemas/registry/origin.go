package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// Origin is where a Carrier reads schemas: see FromTopic and FromRegistry.
type Origin interface {
	// find returns, for each of the sorted ids that exists, the versions that use it.
	find(ctx context.Context, ids []int) ([][]version, error)
	// at returns a version that a found schema refers to.
	at(ctx context.Context, place slot) (v version, found bool, err error)
	close()
}

// slot is a version's place in a registry.
type slot = sr.SubjectVersion

// FromTopic reads a registry's topic straight from Kafka, so that the registry
// itself may be down. A topic that does not exist yet holds no schemas.
func FromTopic(cluster *kafka.Cluster, topic string) Origin {
	return newReplica(cluster, topic, false)
}

func (r *replica) find(ctx context.Context, ids []int) (schemas [][]version, err error) {
	if err := r.sync(ctx); errors.Is(err, kafka.ErrUnknownTopic) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r.view(func(s *state) {
		for _, id := range ids {
			if uses := s.uses(id); len(uses) > 0 {
				schemas = append(schemas, uses)
			}
		}
	})
	return schemas, nil
}

func (r *replica) at(_ context.Context, place slot) (v version, found bool, err error) {
	r.view(func(s *state) { v, found = s.at(place.Subject, place.Version) })
	return v, found, nil
}

// FromRegistry reads a registry over its REST API.
func FromRegistry(client *Client) Origin { return client }

func (c *Client) close() {}

func (c *Client) find(ctx context.Context, ids []int) (schemas [][]version, err error) {
	// More new ids than this are mostly binary data, and one listing is cheaper.
	const maxLookUps = 4
	if len(ids) > maxLookUps {
		if ids, err = c.existing(ctx, ids); err != nil {
			return nil, err
		}
	}
	for _, id := range ids {
		uses, err := c.uses(ctx, id)
		if err != nil {
			return nil, err
		}
		if len(uses) > 0 {
			schemas = append(schemas, uses)
		}
	}
	return schemas, nil
}

// existing returns those of the sorted ids that the registry lists.
func (c *Client) existing(ctx context.Context, ids []int) (found []int, err error) {
	// A registry may cap a page at any size, so only an empty one ends the list.
	var previous slot
	for offset := 0; ; {
		listed, err := c.api.AllSchemas(sr.WithParams(ctx, sr.ShowDeleted, sr.Offset(offset)))
		if err != nil {
			return nil, c.failed("list schemas", err)
		}
		// A registry that ignores the offset sends the same page again.
		if len(listed) == 0 || slotOf(listed[0]) == previous {
			slices.Sort(found)
			return slices.Compact(found), nil
		}
		for _, schema := range listed {
			if _, wanted := slices.BinarySearch(ids, schema.ID); wanted {
				found = append(found, schema.ID)
			}
		}
		previous, offset = slotOf(listed[0]), offset+len(listed)
	}
}

func slotOf(schema sr.SubjectSchema) slot {
	return slot{Subject: schema.Subject, Version: schema.Version}
}

// uses lists the live versions with this id. For a schema that has none, it
// lists one deleted version without a subject.
func (c *Client) uses(ctx context.Context, id int) (uses []version, err error) {
	schema, err := c.byID(ctx, id)
	if errors.Is(err, ErrUnknownSchema) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	places, err := c.api.SchemaVersionsByID(ctx, id)
	if err != nil && httpStatus(err) != http.StatusNotFound {
		return nil, c.failed(fmt.Sprintf("list the subjects of schema %d", id), err)
	}
	if len(places) == 0 {
		return []version{{ID: id, Schema: schema, Deleted: true}}, nil
	}
	for _, place := range places {
		uses = append(uses, version{Subject: place.Subject, Version: place.Version, ID: id, Schema: schema})
	}
	return uses, nil
}

func (c *Client) at(ctx context.Context, place slot) (v version, found bool, err error) {
	v.SubjectSchema, err = c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), place.Subject, place.Version)
	if httpStatus(err) == http.StatusNotFound {
		return v, false, nil
	}
	return v, err == nil, c.failed(fmt.Sprintf("read version %d of %s", place.Version, place.Subject), err)
}
