// Package logs lets log levels change while a process runs. The loggers are
// "root", "connector" for all tasks, and "connector.NAME" for those of one connector.
package logs

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"
)

// Root is the logger that all others are under.
const Root = "root"

const maxLoggers = 1000

// names are Java's levels.
var names = map[string]slog.Level{
	"ALL": slog.LevelDebug, "TRACE": slog.LevelDebug, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError + 4, "OFF": slog.LevelError + 8,
}

// Setting is a logger's level, as REST shows it.
type Setting struct {
	Level string `json:"level"`
	// Modified is in Unix milliseconds, and nil for the level that the process started with.
	Modified *int64 `json:"last_modified"`
}

// Change sets a logger and those under it.
type Change struct {
	Logger string    `json:"logger"`
	Level  string    `json:"level"`
	At     time.Time `json:"at"`
}

// Levels is the levels of one process. It is safe for concurrent use.
type Levels struct {
	mu  sync.RWMutex
	set map[string]Setting
}

// Control returns a logger like log whose levels can change. Given such a logger, it returns the same.
func Control(log *slog.Logger) (*slog.Logger, *Levels) {
	if controlled, ok := log.Handler().(handler); ok {
		return log, controlled.levels
	}
	level := "OFF"
	for _, name := range []string{"ERROR", "WARN", "INFO", "DEBUG"} {
		if log.Enabled(context.Background(), names[name]) {
			level = name
		}
	}
	levels := &Levels{set: map[string]Setting{Root: {Level: level}}}
	return slog.New(handler{log.Handler(), levels, Root}), levels
}

// All returns the loggers that have a level of their own.
func (l *Levels) All() map[string]Setting {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return maps.Clone(l.set)
}

// Apply makes a change, and returns the loggers that it has set.
func (l *Levels) Apply(change Change) (affected []string, err error) {
	level := strings.ToUpper(strings.TrimSpace(change.Level))
	if _, known := names[level]; !known {
		return nil, fmt.Errorf("the level must be TRACE, DEBUG, INFO, WARN, ERROR, FATAL or OFF, not %q", change.Level)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, exists := l.set[change.Logger]; !exists && (len(l.set) >= maxLoggers || len(change.Logger) > 256) {
		return nil, fmt.Errorf("there may be %d loggers, with names of up to 256 bytes", maxLoggers)
	}
	setting := Setting{Level: level, Modified: new(change.At.UnixMilli())}
	l.set[change.Logger] = setting
	for name := range l.set {
		if change.Logger == Root || strings.HasPrefix(name+".", change.Logger+".") {
			l.set[name], affected = setting, append(affected, name)
		}
	}
	return affected, nil
}

func (l *Levels) of(name string) slog.Level {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for ; name != ""; name = name[:max(0, strings.LastIndex(name, "."))] {
		if setting, ok := l.set[name]; ok {
			return names[setting.Level]
		}
	}
	return names[l.set[Root].Level]
}

// handler takes its logger's name from the attribute "connector".
type handler struct {
	slog.Handler
	levels *Levels
	name   string
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.levels.of(h.name)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		if attr.Key == "connector" {
			h.name = "connector." + attr.Value.String()
		}
	}
	return handler{h.Handler.WithAttrs(attrs), h.levels, h.name}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.levels, h.name}
}
