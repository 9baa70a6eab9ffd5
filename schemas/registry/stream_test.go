package registry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/schemas"
)

func streamEndingIn(field string) string {
	end := strings.LastIndex(schemas.Stream, "]")
	return schemas.Stream[:end] + "," + field + schemas.Stream[end:]
}

func TestStreamTakesOnlyFieldsAddedAtTheEnd(t *testing.T) {
	const extra = `{"name":"extra","type":"long","default":0}`
	changed := func(old, text string) string { return strings.Replace(schemas.Stream, old, text, 1) }
	s := newSite(t)
	for _, level := range []string{"BACKWARD", "NONE"} {
		s.ok("PUT /config/"+level, `{"compatibility":"`+level+`"}`)
		s.add(level, schemas.Stream)
		for schema, culprit := range map[string]string{
			streamEndingIn(field("extra", `"long"`)):                                 "extra",
			changed(`{"name": "run"`, extra+`,{"name": "run"`):                       "run",
			changed(`"namespace", "type": "string"`, `"namespace", "type": "bytes"`): "namespace",
			changed(`"INSERT", "UPDATE"`, `"UPDATE", "INSERT"`):                      "kind",
			order: "lifeboat.StreamRecord",
		} {
			message := s.refuses("POST /subjects/"+level+"/versions", body(schema), codeIncompatible)
			require.Contains(t, message, "at the end and with defaults")
			require.Contains(t, message, culprit)
		}
		s.add(level, streamEndingIn(extra))
		s.refuses("POST /subjects/"+level+"/versions", body(changed("One record", "A record")), codeIncompatible)
	}
	_, err := schemas.NewDecoder(streamEndingIn(extra))
	require.NoError(t, err)
}
