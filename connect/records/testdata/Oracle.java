import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.databind.node.*;
import java.io.File;
import java.util.*;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.*;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.storage.*;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Runs the cases in the file args[0] through Kafka Connect's own classes, and writes what comes out to args[1]. */
public class Oracle {
    public static void main(String[] args) throws Exception {
        ObjectMapper json = new ObjectMapper();
        ArrayNode results = json.createArrayNode();
        for (JsonNode c : json.readTree(new File(args[0]))) {
            ObjectNode result = results.addObject();
            try {
                run(c, result);
            } catch (RuntimeException e) {
                result.removeAll().put("Failure", e.toString());
            }
        }
        json.writeValue(new File(args[1]), results);
    }

    @SuppressWarnings("unchecked")
    static void run(JsonNode c, ObjectNode result) throws Exception {
        JsonNode in = c.get("In"), out = c.get("Out");
        ConnectHeaders headers = new ConnectHeaders();
        headers.add("h", new SimpleHeaderConverter().toConnectHeader("t", "h", c.get("Header").binaryValue()));
        SchemaAndValue key = converter(in, "key").toConnectData("t", c.get("Key").binaryValue());
        SchemaAndValue value = converter(in, "value").toConnectData("t", c.get("Value").binaryValue());
        SinkRecord record = new SinkRecord("shop.orders", 3, key.schema(), key.value(), value.schema(), value.value(),
            42, 1703980799123L, TimestampType.CREATE_TIME, headers);
        if (in.has("transforms")) {
            Map<String, String> options = under(in, "transforms.t.");
            boolean applies = true;
            if (options.remove("predicate") != null) {
                Predicate<SinkRecord> predicate = (Predicate<SinkRecord>) make(in.get("predicates.p.type").asText());
                predicate.configure(under(in, "predicates.p."));
                applies = predicate.test(record) != Boolean.parseBoolean(options.remove("negate"));
            }
            Transformation<SinkRecord> transform = (Transformation<SinkRecord>) make(options.remove("type"));
            transform.configure(options);
            if (applies && (record = transform.apply(record)) == null) {
                return;
            }
        }
        result.put("Topic", record.topic());
        result.put("Key", converter(out, "key").fromConnectData("t", record.keySchema(), record.key()));
        result.put("Value", converter(out, "value").fromConnectData("t", record.valueSchema(), record.value()));
        for (Header h : record.headers()) {
            result.withArray("Headers").addObject().put("Key", h.key().getBytes("UTF-8"))
                .put("Value", new SimpleHeaderConverter().fromConnectHeader("t", h.key(), h.schema(), h.value()));
        }
    }

    static Converter converter(JsonNode config, String side) throws Exception {
        Converter converter = (Converter) make(config.get(side + ".converter").asText());
        converter.configure(under(config, side + ".converter."), side.equals("key"));
        return converter;
    }

    static Object make(String name) throws Exception {
        return Class.forName(name).getConstructor().newInstance();
    }

    static Map<String, String> under(JsonNode config, String prefix) {
        Map<String, String> options = new HashMap<>();
        config.properties().forEach(e -> {
            if (e.getKey().startsWith(prefix)) {
                options.put(e.getKey().substring(prefix.length()), e.getValue().asText());
            }
        });
        return options;
    }
}
