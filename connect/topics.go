package connect

// The endings that turn a site's group id into the names of its own topics.
const (
	ConfigsTopic  = "-configs"
	OffsetsTopic  = "-offsets"
	StatusTopic   = "-status"
	SchemasTopic  = "-schemas"
	RequestsTopic = "-requests"
)

// InternalTopics lists the topics that hold a site's state, with its secrets.
func InternalTopics(groupID string) []string {
	return []string{groupID + ConfigsTopic, groupID + OffsetsTopic, groupID + StatusTopic, groupID + SchemasTopic, groupID + RequestsTopic}
}
