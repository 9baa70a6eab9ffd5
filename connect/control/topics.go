package control

import (
	"context"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// topicRecord says that a connector has used a topic since its list was last reset.
type topicRecord struct {
	Topic struct {
		Name       string `json:"name"`
		Connector  string `json:"connector"`
		Task       int    `json:"task"`
		Discovered int64  `json:"discoverTimestamp"`
	} `json:"topic"`
}

// Topics lists the topics that a connector has used. An unknown connector has none.
func (p *Plane) Topics(name string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	topics := []string{}
	for _, record := range p.state.topics {
		if record.Topic.Connector == name {
			topics = append(topics, record.Topic.Name)
		}
	}
	slices.Sort(topics)
	return topics
}

// ResetTopics empties that list. A topic comes back when it is next used.
func (p *Plane) ResetTopics(ctx context.Context, name string) error {
	return p.submit(ctx, func(c *change) error {
		for key, record := range p.state.topics {
			if record.Topic.Connector == name {
				c.delete(key)
			}
		}
		return nil
	})
}

// noteTopics remembers the topics that a task has used since its last report.
func (p *Plane) noteTopics(report, was heartbeat.Report) {
	for topic, uses := range report.Topics {
		key := topicStatusPrefix + topic + ":connector-" + report.Task.Connector
		if _, known := p.state.topics[key]; known || uses == was.Topics[topic] && report.Generation == was.Generation {
			continue
		}
		var record topicRecord
		record.Topic.Name, record.Topic.Connector, record.Topic.Task = topic, report.Task.Connector, report.Task.Index
		record.Topic.Discovered = time.Now().UnixMilli()
		p.discovered[key] = record
		p.wake()
	}
}

func (p *Plane) planTopics(c *change) {
	for key, record := range p.discovered {
		if p.state.require(record.Topic.Connector) == nil {
			c.put(key, record)
		}
	}
	clear(p.discovered)
	for key, record := range p.state.topics {
		if p.state.require(record.Topic.Connector) != nil {
			c.delete(key)
		}
	}
}
