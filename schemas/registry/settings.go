package registry

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	modeReadWrite = "READWRITE"
	modeReadOnly  = "READONLY"
	modeImport    = "IMPORT"
	// modeOverride, set on the whole registry, outranks the subjects' own modes.
	modeOverride = "READONLY_OVERRIDE"
)

// setting is a value that the registry has and that a subject may override.
type setting struct {
	kind     string
	field    string // its name in replies
	standard string
	missing  int // the error code for a subject without a value of its own
}

var (
	levelSetting = setting{kind: kindConfig, field: "compatibilityLevel", standard: "BACKWARD", missing: codeNoConfig}
	modeSetting  = setting{kind: kindMode, field: "mode", standard: modeReadWrite, missing: codeNoMode}
)

func (t setting) key(subject string) recordKey { return recordKey{Kind: t.kind, Subject: subject} }

func (t setting) effective(s *state, subject string) string {
	general := s.settings[t.key(global)]
	if general == modeOverride {
		return general
	}
	return cmp.Or(s.settings[t.key(subject)], general, t.standard)
}

func (t setting) get(c *call) (any, error) {
	if c.subject != global && c.settings[t.key(c.subject)] == "" && !c.flag("defaultToGlobal") {
		return nil, refuse(t.missing, "Subject '%s' has no %s of its own", c.subject, t.field)
	}
	return map[string]string{t.field: t.effective(c.state, c.subject)}, nil
}

// reset removes a value and replies with what it was.
func (t setting) reset(c *call) (any, error) {
	if c.subject != global && c.settings[t.key(c.subject)] == "" {
		return nil, c.noSubject()
	}
	if err := c.writable(); err != nil && t.kind != kindMode {
		return nil, err
	}
	c.record(change{key: t.key(c.subject)})
	return t.get(c)
}

func (c *call) writable() error {
	if mode := modeSetting.effective(c.state, c.subject); mode == modeReadOnly || mode == modeOverride {
		return refuse(codeNotPermitted, "the mode is %s: set it to READWRITE first", mode)
	}
	return nil
}

// choice returns the one of allowed that a person meant.
func choice(given string, allowed []string, code int) (string, error) {
	meant := strings.ToUpper(strings.TrimSpace(given))
	if !slices.Contains(allowed, meant) {
		return "", refuse(code, "%q is not one of %s", given, strings.Join(allowed, ", "))
	}
	return meant, nil
}

func putLevel(c *call) (any, error) {
	name, err := choice(c.body.Level, slices.Sorted(maps.Keys(levels)), codeBadLevel)
	if err = cmp.Or(err, c.writable()); err != nil {
		return nil, err
	}
	c.record(change{levelSetting.key(c.subject), &recordValue{Subject: c.subject, Level: name}})
	return map[string]string{"compatibility": name}, nil
}

func putMode(c *call) (any, error) {
	mode, err := choice(c.body.Mode, []string{modeReadWrite, modeReadOnly, modeOverride, modeImport}, codeBadMode)
	if err != nil {
		return nil, err
	}
	if mode == modeImport && modeSetting.effective(c.state, c.subject) != modeImport && !c.flag("force") {
		for _, v := range c.scope(c.subject) {
			if !v.Deleted {
				return nil, refuse(codeNotPermitted, "Cannot import since subject %s has schemas: add ?force=true to keep them", v.Subject)
			}
			c.record(dropVersion(v))
		}
	}
	c.record(change{modeSetting.key(c.subject), &recordValue{Subject: c.subject, Mode: mode}})
	return map[string]string{modeSetting.field: mode}, nil
}
