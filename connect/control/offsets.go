package control

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lifeboat-dr/lifeboat/connect"
)

// Offsets reads a connector's committed offsets, in any state.
func (p *Plane) Offsets(ctx context.Context, name string) ([]connect.StoredOffset, error) {
	if group, found := p.sinkGroup(name); found {
		return group.read(ctx)
	}
	p.mu.Lock()
	err := p.requireOffsets(name)
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	offsets, err := p.site().Offsets(ctx, name)
	if err != nil {
		return nil, refuse(Unavailable, "cannot read the offsets: %v", err)
	}
	return offsets, nil
}

// AlterOffsets sets offsets of a stopped connector. A null value clears its partition.
func (p *Plane) AlterOffsets(ctx context.Context, name string, offsets []connect.StoredOffset) error {
	if len(offsets) == 0 {
		return refuse(Invalid, "the list of offsets is empty; to clear them all, use DELETE")
	}
	if group, found := p.sinkGroup(name); found {
		return p.alterGroup(ctx, name, group, offsets)
	}
	for _, offset := range offsets {
		if err := offset.Check(); err != nil {
			return refuse(Invalid, "%v", err)
		}
	}
	return p.writeOffsets(ctx, name, func([]connect.StoredOffset) []connect.StoredOffset { return offsets })
}

// ResetOffsets clears all offsets of a stopped connector.
func (p *Plane) ResetOffsets(ctx context.Context, name string) error {
	err := p.writeOffsets(ctx, name, func(stored []connect.StoredOffset) []connect.StoredOffset {
		for i := range stored {
			stored[i].Value = json.RawMessage("null")
		}
		return stored
	})
	if group, found := p.sinkGroup(name); found && err == nil {
		return group.reset(ctx)
	}
	return err
}

// writeOffsets claims the connector as a task would. A task count of zero is a
// layout that no real task has, so the claim fences any task that still runs.
func (p *Plane) writeOffsets(ctx context.Context, name string, edit func([]connect.StoredOffset) []connect.StoredOffset) error {
	task := &connect.Task{Connector: name, Site: p.site()}
	err := p.submit(ctx, func(c *change) error {
		if err := p.requireOffsets(name); err != nil {
			return err
		}
		if err := p.requireStopped(name); err != nil {
			return err
		}
		task.Generation = c.newGeneration()
		return nil
	})
	if err != nil {
		return err
	}
	switch err := commitOffsets(ctx, task, edit); {
	case errors.Is(err, connect.ErrSuperseded):
		return refuse(Conflict, "connector %s was started or altered meanwhile, so this change was not made", name)
	case err != nil:
		return refuse(Unavailable, "the offsets may or may not have changed; read them and try again: %v", err)
	}
	return nil
}

func commitOffsets(ctx context.Context, task *connect.Task, edit func([]connect.StoredOffset) []connect.StoredOffset) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	writer, err := task.Claim(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	var offsets []connect.Offset
	for _, offset := range edit(writer.Offsets()) {
		offsets = append(offsets, connect.Offset{Partition: offset.Partition, Value: offset.Value})
	}
	return writer.Commit(ctx, nil, offsets...)
}

func (p *Plane) requireStopped(name string) error {
	if p.state.targets[name].StateV2 != Stopped {
		return refuse(Invalid, "offsets can change only while the connector is STOPPED; first PUT /connectors/%s/stop", name)
	}
	return nil
}

func (p *Plane) requireOffsets(name string) error {
	if class := p.class(name); class.Type == connect.Sink && class.Group == nil {
		return refuse(Invalid, "a sink keeps its position in MongoDB, together with the data; read it at GET /connectors/%s/progress", name)
	}
	return p.state.require(name)
}

func (p *Plane) site() *connect.Site {
	return &connect.Site{Kafka: p.options.Kafka, GroupID: p.options.Settings.GroupID}
}
