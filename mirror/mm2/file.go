package mm2

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

// Arrow joins two aliases into the name of a flow, which starts the names of its connectors.
const Arrow = "->"

var (
	clusters = config.List("clusters").Required()
	// workerKey matches what sets up MirrorMaker's own Connect workers.
	workerKey = regexp.MustCompile(`^((offset|config|status)\.storage\..*|offset\.flush\..*|task\..*|worker\..*|plugin\..*|rest\..*|listeners.*|` +
		`dedicated\.mode\..*|exactly\.once\.source\.support|group\.id|connect\.protocol|config\.providers.*)$`)
	securityKey = regexp.MustCompile(`^(security|ssl|sasl)\.`)
)

// File is an mm2.properties file.
type File map[string]string

// Site is a cluster that flows write to, and the connectors to run there.
type Site struct {
	Alias      string                   `json:"cluster"`
	Brokers    []string                 `json:"bootstrap_servers"`
	Connectors map[string]config.Values `json:"connectors"`
}

// Sites turns the file into connectors, which hold no security keys: see Security.
// If only is not empty, it names the target clusters to serve.
func (f File) Sites(only []string) ([]Site, error) {
	aliases, err := f.aliases(only)
	if err != nil {
		return nil, err
	}
	var sites []Site
	// A cluster that only takes heartbeats is spared a site's topics.
	beats := map[string]config.Values{}
	for _, target := range aliases {
		if len(only) > 0 && !slices.Contains(only, target) {
			continue
		}
		site, copies, err := f.site(target, aliases)
		switch {
		case err != nil:
			return nil, err
		case copies:
			sites = append(sites, site)
		default:
			maps.Copy(beats, site.Connectors)
		}
	}
	if len(sites) == 0 {
		return nil, errors.New("no flow into the chosen clusters is enabled: add a line such as " + aliases[0] + Arrow + aliases[1] + ".enabled = true")
	}
	maps.Copy(sites[0].Connectors, beats)
	return sites, nil
}

func (f File) aliases(only []string) ([]string, error) {
	aliases := clusters.Get(config.Values(f))
	if len(aliases) < 2 {
		return nil, errors.New("it must name at least two clusters, such as clusters = prod, dr")
	}
	named := slices.Clone(only)
	for key := range f {
		if source, rest, isFlow := strings.Cut(key, Arrow); isFlow && !slices.ContainsFunc(aliases, func(target string) bool {
			return slices.Contains(aliases, source) && strings.HasPrefix(rest, target+".")
		}) {
			named = append(named, key)
		}
	}
	for _, name := range named {
		if !slices.Contains(aliases, name) {
			return nil, fmt.Errorf("%s names a cluster that is not among its clusters: %s", name, strings.Join(aliases, ", "))
		}
	}
	return aliases, nil
}

func (f File) site(target string, aliases []string) (site Site, copies bool, err error) {
	site = Site{Alias: target, Connectors: map[string]config.Values{}}
	for _, source := range aliases {
		if source == target {
			continue
		}
		flow := source + Arrow + target
		values := f.flow(source, target, aliases)
		if err := checkFlow(values, f.flow(target, source, aliases)); err != nil {
			return site, false, fmt.Errorf("flow %s: %w", flow, err)
		}
		site.Brokers, copies = targetBrokers.Get(values), copies || enabled.Get(values)
		for _, connector := range Connectors() {
			if connector.TaskCount(values) > 0 {
				class := connector.Class().Name
				name := flow + "." + strings.TrimPrefix(class, javaPackage)
				site.Connectors[name] = maps.Clone(values)
				site.Connectors[name][connect.Name.Name()], site.Connectors[name][connect.ClassName.Name()] = name, class
			}
		}
	}
	return site, copies, nil
}

func checkFlow(values, back config.Values) error {
	for _, side := range []config.Key[[]string]{sourceBrokers, targetBrokers} {
		if len(side.Get(values)) == 0 {
			return errors.New("each of its clusters needs ALIAS.bootstrap.servers")
		}
	}
	for key := range values {
		if securityKey.MatchString(clientKey.ReplaceAllString(key, "$3")) {
			return fmt.Errorf("%s would be stored in Kafka, and there is one client for each cluster; give it once, as ALIAS.%s", key, clientKey.ReplaceAllString(key, "$3"))
		}
	}
	keepsNames := func(values config.Values) bool {
		return enabled.Get(values) && means(policyClass.Get(values), identityPolicy)
	}
	same := func(key config.Key[[]string]) bool { return slices.Equal(key.Get(values), key.Get(back)) }
	if keepsNames(values) && keepsNames(back) && same(topics) && same(topicsExclude) && same(topicsOld) {
		return errors.New("it and the flow back copy the same topics under the same names, so records would circle for ever; give them different topics")
	}
	return review(values)
}

// SourceBrokers gives the cluster that one of a Site's connectors copies from.
func SourceBrokers(values config.Values) []string { return sourceBrokers.Get(values) }

// flow gives the keys of one flow: bare ones, then those of its clusters, then its own.
func (f File) flow(source, target string, aliases []string) config.Values {
	values := config.Values{enabled.Name(): "false"}
	take := func(prefix, key, value string) {
		if !workerKey.MatchString(key) && !securityKey.MatchString(key) {
			values[prefix+key] = value
		}
	}
	for key, value := range f {
		ofCluster := slices.ContainsFunc(aliases, func(alias string) bool { return strings.HasPrefix(key, alias+".") })
		if !ofCluster && !strings.Contains(key, Arrow) && key != clusters.Name() && !connection.MatchString(key) && key != connect.Name.Name() {
			take("", key, value)
		}
	}
	for side, alias := range map[mirror.Side]string{mirror.Source: source, mirror.Target: target} {
		own := f.cluster(alias)
		for key, value := range own {
			client, setting, _ := strings.Cut(key, ".")
			switch {
			case !slices.Contains([]string{"consumer", "producer", "admin"}, client):
				take(side.Prefix(), key, value)
			case !securityKey.MatchString(setting) || own[setting] != value:
				take(string(side)+".", key, value)
			}
		}
		values[side.Prefix()+"alias"] = alias
	}
	maps.Copy(values, plugin.Under(config.Values(f), source+Arrow+target+"."))
	return values
}

// cluster gives the keys of one cluster. Bare addresses and security keys are every cluster's defaults.
func (f File) cluster(alias string) config.Values {
	own := config.Values{}
	for key, value := range f {
		if connection.MatchString(key) {
			own[key] = value
		}
	}
	maps.Copy(own, plugin.Under(config.Values(f), alias+"."))
	return own
}

// Security gives the addresses and security keys in the layout of --kafka-config, for a site on one cluster.
func (f File) Security(site string) config.Values {
	values := config.Values{}
	for _, alias := range clusters.Get(config.Values(f)) {
		for key, value := range f.cluster(alias) {
			if !connection.MatchString(key) {
				continue
			}
			if values[alias+"."+key] = value; alias == site && securityKey.MatchString(key) {
				values[key] = value
			}
		}
	}
	return values
}
