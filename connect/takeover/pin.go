package takeover

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
)

// What Kafka Connect leaves unsaid is written into a configuration, where another default would change the records unseen.

const (
	startupMode = "startup.mode"
	javaRelease = "output.java.release"
	// skewAllowance is how far MongoDB's clock may be behind this one.
	skewAllowance = time.Minute
)

// pinConverter takes the workers' converter, which REST does not show.
func (o Order) pinConverter(m *Move, key string) {
	switch connector, known := o.Classes.Find(m.Class); {
	case strings.TrimSpace(m.values[key]) != "":
	case o.Worker[key] != "":
		// Kafka Connect ignores a connector's options unless it also names the class.
		maps.DeleteFunc(m.values, func(name, _ string) bool { return strings.HasPrefix(name, key+".") })
		for name, value := range o.Worker {
			if name == key || strings.HasPrefix(name, key+".") {
				m.values[name] = value
			}
		}
	case key != "header.converter":
		m.refuse("it uses the workers' %s, which REST does not show; give their properties file with --worker-config", key)
	case known && connector.Class().Role == connect.RoleMirror:
		m.Warnings = append(m.Warnings, "without a header.converter Java wrote headers as base64; lifeboat copies their bytes")
	}
}

// pinStart keeps a MongoDB source that has no offset from missing the writes that come during the move.
func (m *Move) pinStart() {
	mode := strings.ToLower(strings.TrimSpace(m.values[startupMode]))
	copies := mode == "" && strings.EqualFold(strings.TrimSpace(m.values["copy.existing"]), "true")
	if m.Offsets > 0 || copies || mode != "" && mode != "latest" {
		return
	}
	m.values[startupMode] = "timestamp"
	m.values["startup.mode.timestamp.start.at.operation.time"] = strconv.FormatInt(time.Now().Add(-skewAllowance).Unix(), 10)
	m.Warnings = append(m.Warnings, "it has no offset yet, so it will start a minute before now")
}

// pinRelease takes the release of the MongoDB connector from the workers' plug-ins.
func (o Order) pinRelease(ctx context.Context, m *Move) error {
	connector, known := o.Classes.Find(m.Class)
	if !known || m.values[javaRelease] != "" {
		return nil
	}
	var plugins []struct{ Class, Version string }
	if err := o.From.call(ctx, http.MethodGet, "/connector-plugins", nil, &plugins); err != nil {
		return err
	}
	var formats []string
	for _, plugin := range plugins {
		if plugin.Class == connector.Class().Name {
			formats = append(formats, formatOf(plugin.Version))
		}
	}
	if formats = slices.Compact(formats); len(formats) != 1 || formats[0] == "" {
		m.refuse("the Java connector's release is not clear; add --set %s=2.0, 2.2 or 3.0", javaRelease)
		return nil
	}
	m.values[javaRelease] = formats[0]
	return nil
}

// formatOf gives the first release that writes the same bytes as a version, or nothing if that cannot be read.
func formatOf(version string) string {
	var major, minor int
	switch _, err := fmt.Sscanf(strings.TrimLeft(version, "rv"), "%d.%d", &major, &minor); {
	case err != nil:
		return ""
	case major >= 3:
		return "3.0"
	case major == 2 && minor >= 2:
		return "2.2"
	}
	return "2.0"
}
