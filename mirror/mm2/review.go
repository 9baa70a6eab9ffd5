package mm2

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

var (
	allKeys = slices.Concat(connect.Class{}.AllKeys(), commonKeys, topicKeys, sourceKeys, checkpointKeys, heartbeatKeys)

	// clientKey splits a setting of a Kafka client into its side, its kind of client and its own name.
	clientKey = regexp.MustCompile(`^(?:(source|target)\.(?:cluster\.)?)?(?:(consumer|producer|admin)\.(?:override\.)?)?(.*)$`)
	// tuning changes only how fast Java's clients and workers go, or what they report.
	tuning = regexp.MustCompile(`^(` +
		`.*\.(ms|bytes)|batch\.size|buffer\.memory|compression\..*|max\.request\.size|max\.poll\.records|retries|` +
		`max\.in\.flight\.requests\.per\.connection|acks|enable\.(idempotence|auto\.commit|metrics\.push)|check\.crcs|` +
		`client\.(id|rack|dns\.lookup)|metrics\..*|metric\.names\.formats|add\.source\.alias\.to\.metrics|auto\.include\.jmx\.reporter|` +
		`use\.incremental\.alter\.configs|tasks\.max\.enforce|errors\.(retry\.timeout|log\..*)|(key|value|header)\.converter\.schemas\.enable|` +
		`exactly\.once\.support` +
		`)$`)
	connection = regexp.MustCompile(`^(bootstrap\.servers$|security\.|ssl\.|sasl\.)`)
)

// Connectors lists the three classes.
func Connectors() connect.Catalog { return connect.Catalog{Source{}, Checkpoint{}, Heartbeat{}} }

// class describes one of the connectors. People give all three the same
// settings, so each takes the others' keys too.
func class(name string, keys ...[]config.Definition) connect.Class {
	return connect.Class{
		Name: javaPackage + name, Type: connect.Source, Role: connect.RoleMirror,
		Keys: slices.Concat(append(keys, commonKeys)...), Families: []string{""}, Check: review,
	}
}

// review refuses every key that would be ignored although its author relies on it.
func review(values config.Values) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := reviewKey(name, values); err != nil && !config.Placeholder.MatchString(values[name]) {
			problems = append(problems, fmt.Errorf("%s %w", name, err))
		}
	}
	if sourceAlias.Get(values) == targetAlias.Get(values) {
		problems = append(problems, fmt.Errorf("%s and %s must differ", sourceAlias.Name(), targetAlias.Name()))
	}
	return errors.Join(append(problems, mirror.CheckCopy(values), mirror.Target.CheckSecurity(values))...)
}

func reviewKey(name string, values config.Values) error {
	value := strings.TrimSpace(values[name])
	if value == "" {
		return nil
	}
	if i := slices.IndexFunc(allKeys, func(key config.Definition) bool { return key.Spec().Name == name }); i >= 0 {
		return allKeys[i].Validate(values)
	}
	parts := clientKey.FindStringSubmatch(name)
	if parts == nil {
		return errors.New("is not a key")
	}
	side, client, setting := mirror.Side(parts[1]), parts[2], parts[3]
	switch {
	case name == "transaction.boundary.interval.ms" || name == "transaction.boundary" && strings.EqualFold(value, "poll"):
		return nil
	case tuning.MatchString(setting) && !strings.HasPrefix(name, "topic.creation."):
		return nil
	case setting == "isolation.level":
		return insist(value, "read_committed", "records of aborted transactions are never copied")
	case setting == "auto.offset.reset" && client != "" && strings.EqualFold(value, "latest"):
		return nil
	case setting == "auto.offset.reset":
		return insist(value, "earliest", "it decides only where a new topic starts, and a gap always stops the task")
	case connection.MatchString(setting) && (side != "" || client != ""):
		return sameConnection(values, side, client, setting, value)
	case side == "" && client == "":
		if found := config.Check(allKeys, config.Values{name: value}); len(found.Warnings) == 0 {
			return errors.New(found.Errors[len(found.Errors)-1].Text)
		}
	}
	return errors.New("cannot be honoured; correct or remove it (docs/mirrormaker.md lists what is taken)")
}

func insist(value, wanted, because string) error {
	if strings.EqualFold(value, wanted) {
		return nil
	}
	return fmt.Errorf("cannot be honoured, as %s; set it to %s", because, wanted)
}

// sameConnection takes a client's own address or credential if it repeats its cluster's.
func sameConnection(values config.Values, side mirror.Side, client, setting, value string) error {
	if client == "consumer" {
		side = cmp.Or(side, mirror.Source)
	}
	if own := cmp.Or(side, mirror.Target).Prefix() + setting; strings.TrimSpace(values[own]) != value {
		return fmt.Errorf("cannot be honoured, as there is one client for each cluster; give the value as %s", own)
	}
	return nil
}

// fromEnd reports whether the source's consumer has auto.offset.reset=latest.
func fromEnd(values config.Values) bool {
	const key = "consumer.auto.offset.reset"
	reset := cmp.Or(values["source."+key], values[key], values[mirror.Source.Prefix()+key])
	return strings.EqualFold(strings.TrimSpace(reset), "latest")
}
