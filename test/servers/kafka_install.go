package servers

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

// KafkaVersion is the release of Apache Kafka that runs here.
const KafkaVersion = "4.4.0"

type kafkaInstall struct {
	java javaRuntime
	jars string
	// quickFlags trade peak speed for a cheap start.
	quickFlags []string
}

func installKafka(ctx context.Context) (kafkaInstall, error) {
	java, err := findJava()
	if err != nil {
		return kafkaInstall{}, err
	}
	jars, err := installJars(ctx, "kafka-"+KafkaVersion,
		"org.apache.kafka:kafka_2.13:"+KafkaVersion, "org.apache.kafka:kafka-tools:"+KafkaVersion, logBinding)
	if err != nil {
		return kafkaInstall{}, err
	}
	install := kafkaInstall{java, jars, []string{"-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}}
	const archive = "classes.jsa"
	dir, err := cached(ctx, "kafka-"+KafkaVersion+"-classes-java-"+java.version, func(dir string) error {
		return install.archiveClasses(ctx, filepath.Join(dir, archive))
	})
	if err != nil {
		return kafkaInstall{}, err
	}
	// A JVM that cannot use the archive starts without it.
	install.quickFlags = append(install.quickFlags, "-XX:SharedArchiveFile="+filepath.Join(dir, archive))
	return install, nil
}

// archiveClasses runs a broker once and saves the classes that it loaded, which later starts map in ready-made.
func (k kafkaInstall) archiveClasses(ctx context.Context, archive string) error {
	scratch := filepath.Join(filepath.Dir(archive), "scratch")
	flags := slices.Concat(k.quickFlags, []string{"-XX:ArchiveClassesAtExit=" + archive})
	cluster, err := k.start(ctx, scratch, KafkaOptions{}, flags)
	if err != nil {
		// Some JVMs cannot write an archive. Any other cause shows again at the real start.
		return ctx.Err()
	}
	cluster.Brokers[0].Terminate(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.RemoveAll(scratch)
}
