package records

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// settings reads key=value pairs that are separated by spaces.
func settings(text string) config.Values {
	values := config.Values{"name": "n", "connector.class": "c"}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	return values
}

func TestReview(t *testing.T) {
	check := func(class connect.Class, text, want string) {
		review := class.Review(settings(text))
		if want == "" {
			require.Empty(t, review, text)
		} else {
			require.Contains(t, review.Summary(), want, text)
			require.NotContains(t, review.Summary(), "hunter2")
		}
	}
	for text, want := range map[string]string{
		"transforms=m transforms.m.type=maskfield$value transforms.m.fields=a value.converter.schemas.enable=FALSE errors.tolerance=ALL": "",
		"topic.creation.groups=g topic.creation.g.include=a.* topic.creation.g.cleanup.policy=compact producer.override.acks=all":        "",
		"transforms=m transforms.m.type=com.acme.Own":                                                    "not built in",
		"transforms=m transforms.m.type=MaskField$Value transforms.m.field=a":                            "field is not an option",
		"transforms.m.type=MaskField$Value transforms.m.fields=a":                                        "would have no effect",
		"transforms=m transforms.m.type=Filter transforms.m.predicate=p":                                 "not listed in predicates",
		"transforms=m transforms.m.type=RegexRouter transforms.m.regex=(?=a) transforms.m.replacement=b": "RE2",
		"value.converter=AvroConverter value.converter.schema.registry.url=ftp://u:hunter2@h":            "URL is not valid",
		"key.converter.schemas.enable=maybe":                                                             "true or false",
		"producer.override.sasl.jaas.config=hunter2":                                                     "producer.override.sasl.jaas.config cannot be honoured",
		"producer.override.acks=1":                                                                       "can only be all",
		"topic.creation.groups=g":                                                                        "include is required",
		"topic.creation.default.partitions=many":                                                         "whole number",
		"transaction.boundary=connector":                                                                 "must be one of poll",
	} {
		check(Source{}.Class(), text, want)
	}
	for text, want := range map[string]string{
		"topics=a consumer.override.max.poll.records=5 errors.deadletterqueue.topic.name=b": "",
		"":                        "exactly one of",
		"topics=a topics.regex=b": "exactly one of",
		"topics.regex=a.* errors.deadletterqueue.topic.name=ab": "its own dead letter queue",
		"topics=a consumer.override.bootstrap.servers=b:1":      "cannot be honoured",
	} {
		check(Sink{}.Class(), text, want)
	}
}
