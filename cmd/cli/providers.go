package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/connect/provider"
)

// providerFlags say what a connector's placeholders may read on this machine.
type providerFlags struct{ env, paths []string }

func (f *providerFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.env, "allow-env", nil, "regular `expression` for the whole names of the variables that ${env:NAME} may read")
	flags.StringSliceVar(&f.paths, "allow-paths", nil,
		"`folders` that ${file:PATH:KEY} and ${directory:PATH:FILE} may read, separated by commas")
}

// open returns the standard providers, and those that a worker properties file names.
func (f *providerFlags) open(file workerFile) (provider.Set, error) {
	classes := map[string]string{"env": "EnvVarConfigProvider", "file": "FileConfigProvider", "directory": "DirectoryConfigProvider"}
	for _, alias := range listOf(file["config.providers"]) {
		classes[alias] = file["config.providers."+alias+".class"]
	}
	set := provider.Set{}
	for alias, class := range classes {
		prefix := "config.providers." + alias
		paths := slices.Concat(f.paths, listOf(file[prefix+".param.allowed.paths"]))
		switch strings.ToLower(strings.TrimPrefix(class, "org.apache.kafka.common.config.provider.")) {
		case "envvarconfigprovider":
			var err error
			if set[alias], err = provider.Env(append([]string{file[prefix+".param.allowlist.pattern"]}, f.env...)...); err != nil {
				return nil, fmt.Errorf("--allow-env or %s.param.allowlist.pattern: %w", prefix, err)
			}
		case "fileconfigprovider":
			set[alias] = provider.File(paths...)
		case "directoryconfigprovider":
			set[alias] = provider.Directory(paths...)
		default:
			return nil, fmt.Errorf("%s.class must be Kafka's EnvVarConfigProvider, FileConfigProvider or DirectoryConfigProvider, not %q", prefix, class)
		}
	}
	return set, nil
}

// keepOutOfReach refuses providers that could read the process's own secrets. A file may be empty.
func keepOutOfReach(providers provider.Set, files ...string) error {
	for _, file := range files {
		if file != "" && providers.Reaches(file) {
			return fmt.Errorf("a connector's placeholders could read %s: move it out of the allowed paths, or narrow them", file)
		}
	}
	return nil
}

func listOf(text string) []string {
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}
