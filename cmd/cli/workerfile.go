package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/properties"
)

// workerFile is a Kafka Connect worker's properties.
type workerFile map[string]string

var (
	// plainKeys are the properties that are a flag under another name.
	plainKeys = map[string]string{
		"bootstrap.servers": "bootstrap-servers", "group.id": "group-id",
		"topic.tracking.enable": "topic-tracking", "topic.tracking.allow.reset": "topic-tracking-reset",
	}
	kafkaKeys     = regexp.MustCompile(`^(security\.protocol$|ssl\.|sasl\.)`)
	converterKeys = regexp.MustCompile(`^(key|value|header)\.converter(\.|$)`)
	otherKeys     = regexp.MustCompile(`^(listeners$|rest\.advertised\.|rest\.extension\.classes$|config\.providers|` +
		`listeners\.https\.ssl\.(client\.auth|key\.password|(key|trust)store\.(type|location|password))$)`)
)

// readWorkerFile fills in the flags that the command line and the environment left out.
func readWorkerFile(path string, flags *pflag.FlagSet) (workerFile, error) {
	read, err := properties.Read(path)
	if err != nil {
		return nil, err
	}
	file := workerFile{}
	for key, value := range read {
		if !strings.HasPrefix(key, "config.providers.") { // an alias keeps its case
			key = strings.ToLower(key)
		}
		if value != "" {
			file[key] = value
		}
	}
	values, err := file.flags(path, flags)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if flag := flags.Lookup(name); flag != nil && !flag.Changed && values[name] != "" {
			if err := flags.Set(name, values[name]); err != nil {
				return nil, err
			}
		}
	}
	return file, nil
}

// flags translates the file into flags. Those of the API apply only if the command has them.
func (f workerFile) flags(path string, declared *pflag.FlagSet) (map[string]string, error) {
	values := map[string]string{}
	for key, value := range f {
		switch {
		case f.uses(key) && config.Placeholder.MatchString(value):
			return nil, fmt.Errorf("%s has a placeholder, which only a connector's configuration may have; write the value", key)
		case kafkaKeys.MatchString(key):
			values["kafka-config"] = path
		case strings.HasPrefix(key, "topic.tracking."):
			values[plainKeys[key]] = strings.ToLower(value)
		case plainKeys[key] != "":
			values[plainKeys[key]] = value
		}
	}
	credentials := declared.Lookup("credentials-file")
	if credentials == nil {
		return values, nil
	}
	if f["rest.extension.classes"] != "" && !credentials.Changed {
		return nil, errors.New("rest.extension.classes names Java classes, which cannot guard this API; give --credentials-file, or remove the key")
	}
	return values, cmp.Or(f.address(values, declared), f.encryption(values, declared))
}

func (workerFile) uses(key string) bool {
	return plainKeys[key] != "" || kafkaKeys.MatchString(key) || otherKeys.MatchString(key)
}

// converters gives the defaults for connectors that use converters.
func (f workerFile) converters() config.Values {
	values := config.Values(maps.Clone(f))
	maps.DeleteFunc(values, func(key, _ string) bool { return !converterKeys.MatchString(key) })
	return values
}

// unused lists the keys that have no effect.
func (f workerFile) unused() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(key string) bool { return f.uses(key) || converterKeys.MatchString(key) })
}
