import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.connect.mirror.*;

/** Writes what Kafka's own client of MirrorMaker 2 sees. Arguments: output file, brokers, remote alias, group. */
public class Remote {
    public static void main(String[] args) throws Exception {
        Map<String, Object> cluster = Map.of("bootstrap.servers", args[1]);
        List<String> lines = new ArrayList<>();
        lines.add("upstream " + new TreeSet<>(RemoteClusterUtils.upstreamClusters(cluster)));
        lines.add("hops " + RemoteClusterUtils.replicationHops(cluster, args[2]));
        lines.add("checkpoints " + new TreeSet<>(RemoteClusterUtils.checkpointTopics(cluster)));
        RemoteClusterUtils.translateOffsets(cluster, args[2], args[3], Duration.ofMinutes(1))
            .forEach((partition, at) -> lines.add("offset " + partition + " " + at.offset() + " " + at.metadata()));
        try (var consumer = new KafkaConsumer<>(cluster, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var beats = List.of(new TopicPartition(args[2] + ".heartbeats", 0));
            consumer.assign(beats);
            consumer.seekToBeginning(beats);
            Heartbeat beat = Heartbeat.deserializeRecord(consumer.poll(Duration.ofMinutes(1)).iterator().next());
            boolean recent = Math.abs(System.currentTimeMillis() - beat.timestamp()) < Duration.ofHours(1).toMillis();
            lines.add("heartbeat " + beat.sourceClusterAlias() + " " + beat.targetClusterAlias() + " " + recent);
        }
        Files.write(Path.of(args[0]), lines);
    }
}
