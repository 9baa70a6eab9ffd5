// Package connect is the contract between connectors and the runtime. A
// connector says what it needs and moves data; the runtime decides where its
// tasks run, retries them, and keeps their offsets.
package connect

import (
	"context"
	"errors"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// Error is an error that a person must clear. A task that returns one is FAILED.
type Error = fault.Error

// ErrSuperseded says that an owner with a higher generation has claimed the work.
var ErrSuperseded = errors.New("an owner with a later generation has taken over")

// Connector is one kind of data movement.
type Connector interface {
	Class() Class
	// TaskCount says how many tasks a valid configuration runs as.
	TaskCount(config.Values) int
	// Run works until ctx is cancelled, by a pause, a restart or a move to
	// another worker. After an *Error the task is FAILED, and after
	// ErrSuperseded it ends. After any other error Run is called again, with
	// backoff and for ever, and the task's status shows the error.
	Run(ctx context.Context, task *Task) error
}

// Type is a connector's direction, in Kafka Connect's terms.
type Type string

// A source writes to the site's Kafka, and a sink reads from it.
const (
	Source Type = "source"
	Sink   Type = "sink"
)

// Role names the workers that run a connector's tasks.
type Role string

// The roles of workers.
const (
	RoleSource Role = "source"
	RoleMirror Role = "mirror"
	RoleSink   Role = "sink"
)

// Roles lists every role.
func Roles() []Role { return []Role{RoleSource, RoleMirror, RoleSink} }

// Site is what all tasks of one site share.
type Site struct {
	Kafka    *kafka.Cluster
	Registry *registry.Client
	// Security is the worker's own file of Kafka credentials, or nil.
	Security *security.Source
	// Converters are the worker's own key.converter and the like, for connectors that name none.
	Converters config.Values
	// GroupID prefixes the site's internal topics and transactional ids.
	GroupID string
	// Retention and RetentionBytes apply to the data topics that tasks create.
	Retention      time.Duration
	RetentionBytes int64
}
