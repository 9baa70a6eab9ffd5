package servers

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

const mongoConnectorVersion = "2.0.1"

// Connect is a Kafka Connect worker with MirrorMaker 2 and the MongoDB Kafka Connector.
type Connect struct {
	*Process
	URL string
}

// NewConnect prepares a distributed worker at full speed, for the caller to give a Ready check and start.
// The properties must name its converters.
func NewConnect(ctx context.Context, dir, name string, cluster *Kafka, properties map[string]string) (*Connect, error) {
	java, err := findJava()
	if err != nil {
		return nil, err
	}
	jars, err := installConnect(ctx)
	if err != nil {
		return nil, err
	}
	plugins, err := installMongoConnector(ctx)
	if err != nil {
		return nil, err
	}
	address, err := FreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	url := "http://" + address
	all := map[string]string{
		"bootstrap.servers": cluster.Bootstrap,
		"group.id":          name,
		"listeners":         url,
		"plugin.path":       plugins,
	}
	for _, store := range []string{"config", "offset", "status"} {
		all[store+".storage.topic"] = name + "-" + store
		all[store+".storage.replication.factor"] = "1"
	}
	all["offset.storage.partitions"], all["status.storage.partitions"] = "1", "1"
	maps.Copy(all, properties)
	file := filepath.Join(dir, "data", name+".properties")
	command := java.command(jars, []string{"-Xmx2g", "-XX:+UseG1GC"}, "org.apache.kafka.connect.cli.ConnectDistributed", file)
	return &Connect{&Process{Name: name, Dir: dir, Command: command}, url}, WriteProperties(file, all)
}

// NewMirrorMaker prepares a dedicated MirrorMaker 2 for the caller to start. It also gives the path of its file.
func NewMirrorMaker(ctx context.Context, dir string, properties map[string]string) (_ *Process, file string, err error) {
	java, err := findJava()
	if err != nil {
		return nil, "", err
	}
	jars, err := installConnect(ctx)
	if err != nil {
		return nil, "", err
	}
	file = filepath.Join(dir, "mm2.properties")
	command := java.command(jars, []string{"-Xmx512m", "-XX:TieredStopAtLevel=1"}, "org.apache.kafka.connect.mirror.MirrorMaker", file)
	return &Process{Name: "mirror-maker-2", Dir: dir, Command: command}, file, WriteProperties(file, properties)
}

func installConnect(ctx context.Context) (string, error) {
	return installJars(ctx, "connect-"+KafkaVersion,
		"org.apache.kafka:connect-runtime:"+KafkaVersion, "org.apache.kafka:connect-mirror:"+KafkaVersion, logBinding)
}

// RunWithConnect runs a Java source file against Kafka Connect's jars, which takes a JDK.
func RunWithConnect(ctx context.Context, sourceAndArgs ...string) error {
	java, err := findJava()
	if err != nil {
		return err
	}
	jars, err := installConnect(ctx)
	if err != nil {
		return err
	}
	command := java.command(jars, []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC", "-Duser.language=en", "-Duser.country=US"}, sourceAndArgs...)
	_, err = RunTool(ctx, command[0], command[1:]...)
	return err
}

// installMongoConnector returns a plugin path. It leaves out the Kafka jars that the connector was built against.
func installMongoConnector(ctx context.Context) (string, error) {
	name := "mongo-kafka-connect-" + mongoConnectorVersion
	jars, err := installJars(ctx, name, "org.mongodb.kafka:mongo-kafka-connect:"+mongoConnectorVersion)
	if err != nil {
		return "", err
	}
	return cached(ctx, name+"-plugin", func(dir string) error {
		plugin := filepath.Join(dir, name)
		if err := os.MkdirAll(plugin, 0o750); err != nil {
			return err
		}
		entries, err := os.ReadDir(jars)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			jar := entry.Name()
			if strings.HasPrefix(jar, "mongo") || strings.HasPrefix(jar, "bson") || strings.HasPrefix(jar, "avro") {
				if err := os.Link(filepath.Join(jars, jar), filepath.Join(plugin, jar)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// FileConnectors returns a plugin path that holds Kafka's FileStream source and sink.
func FileConnectors(ctx context.Context) (string, error) {
	name := "connect-file-" + KafkaVersion
	jars, err := installJars(ctx, name, "org.apache.kafka:connect-file:"+KafkaVersion)
	if err != nil {
		return "", err
	}
	return cached(ctx, name+"-plugin", func(dir string) error {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return err
		}
		return os.Link(filepath.Join(jars, name+".jar"), filepath.Join(dir, name+".jar"))
	})
}
