package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSubjectsVersionsAndIDs(t *testing.T) {
	s := newSite(t)
	s.shows("/subjects", `[]`)
	s.shows("/schemas", `[]`)
	require.Equal(t, 1, s.add("orders", order))
	require.Equal(t, 2, s.add("orders", optional))
	require.Equal(t, 1, s.add("a/b 100%", strings.ReplaceAll(order, ",", ",\r\n ")), "equal schemas share an id")

	second := body(optional, `"subject":"orders","version":2,"id":2`)
	require.JSONEq(t, second, s.ok("POST /subjects/orders/versions", body(optional)))
	require.JSONEq(t, second, s.ok("POST /subjects/orders", body(optional)))
	for path, want := range map[string]string{
		"/subjects":                                 `["a/b 100%","orders"]`,
		"/subjects?offset=1&limit=5":                `["orders"]`,
		"/subjects/orders/versions":                 `[1,2]`,
		"/subjects/orders/versions/latest":          second,
		"/subjects/orders/versions/1/schema":        order,
		"/schemas?latestOnly=true&subjectPrefix=or": "[" + second + "]",
		"/schemas/types":                            `["AVRO"]`,
		"/schemas/ids/2":                            body(optional),
		"/schemas/ids/2/schema":                     optional,
		"/schemas/ids/1/subjects":                   `["a/b 100%","orders"]`,
		"/schemas/ids/2/versions":                   `[{"subject":"orders","version":2}]`,
	} {
		s.shows(path, want)
	}

	s.refuses("GET /subjects/none/versions", "", codeNoSubject)
	s.refuses("GET /subjects/orders/versions/3", "", codeNoVersion)
	s.refuses("GET /subjects/orders/versions/0", "", codeBadVersion)
	s.refuses("GET /schemas/ids/3", "", codeNoSchema)
	s.refuses("POST /subjects/orders", body(required), codeNoSchema)
	s.refuses("POST /subjects/a%00/versions", body(order), codeBadSubject)
	s.refuses("POST /subjects//versions", body(order), codeBadSubject)
	for request, code := range map[string]int{
		`[`:                               codeBadRequest,
		`{}`:                              codeBadSchema,
		body(`"Missing"`):                 codeBadSchema,
		body(`{}`, `"schemaType":"JSON"`): codeBadSchema,
		body(strings.Repeat(" ", maxSchemaBytes+1)):                         codeTooLarge,
		body(`{"type":"int","doc":"` + strings.Repeat("<", 200_000) + `"}`): codeTooLarge,
		strings.Repeat(" ", maxBodyBytes+1):                                 codeBodyTooLarge,
	} {
		s.refuses("POST /subjects/new/versions", request, code)
	}
}

func TestEveryCompatibilityLevel(t *testing.T) {
	s := newSite(t)
	// Each candidate fails in one way after the history first, second.
	first := record("R", field("a", `"int"`), field("b", `"int","default":0`))
	second := record("R", field("a", `"int","default":0`), field("c", `"int"`))
	candidates := map[string]string{
		"backward":     record("R", field("a", `"int"`), field("c", `"int","default":0`), field("d", `"int"`)),
		"forward":      record("R", field("a", `"int"`)),
		"old backward": record("R", field("a", `"int"`), field("c", `"int"`)),
		"old forward":  record("R", field("c", `"int","default":0`)),
	}
	s.ok("PUT /config", `{"compatibility":"NONE"}`)
	s.add("r", first)
	s.add("r", second)
	for name, refused := range map[string][]string{
		"NONE":                nil,
		"BACKWARD":            {"backward"},
		"BACKWARD_TRANSITIVE": {"backward", "old backward"},
		"FORWARD":             {"forward"},
		"FORWARD_TRANSITIVE":  {"forward", "old forward"},
		"FULL":                {"backward", "forward"},
		"FULL_TRANSITIVE":     {"backward", "forward", "old backward", "old forward"},
	} {
		s.ok("PUT /config/r", `{"compatibility":"`+name+`"}`)
		var got []string
		for kind, schema := range candidates {
			if strings.Contains(s.ok("POST /compatibility/subjects/r/versions", body(schema)), `"is_compatible":false`) {
				got = append(got, kind)
				require.Regexp(t, `field "[a-d]" of R`, s.refuses("POST /subjects/r/versions", body(schema), codeIncompatible))
			}
		}
		require.ElementsMatch(t, refused, got, name)
	}
	s.ok("PUT /config/r", `{"compatibility":"FORWARD_TRANSITIVE"}`)
	require.Contains(t, s.ok("POST /compatibility/subjects/r/versions/2", body(candidates["old forward"])), "true")
	require.Contains(t, s.ok("POST /compatibility/subjects/r/versions/1", body(candidates["old forward"])), "false")
	require.Contains(t, s.ok("POST /compatibility/subjects/new/versions/latest", body(order)), "true")
}

func TestConfig(t *testing.T) {
	s := newSite(t)
	s.shows("/config", `{"compatibilityLevel":"BACKWARD"}`)
	s.refuses("GET /config/orders", "", codeNoConfig)
	s.refuses("PUT /config", `{"compatibility":"SIDEWAYS"}`, codeBadLevel)
	require.JSONEq(t, `{"compatibility":"FULL"}`, s.ok("PUT /config", `{"compatibility":" full "}`))
	s.ok("PUT /config/orders", `{"compatibility":"NONE"}`)
	require.JSONEq(t, `{"compatibilityLevel":"NONE"}`, s.ok("DELETE /config/orders", ""))
	s.shows("/config/orders?defaultToGlobal=true", `{"compatibilityLevel":"FULL"}`)
}

func TestModesAndImport(t *testing.T) {
	s := newSite(t)
	const versions = "POST /subjects/orders/versions"
	s.add("orders", order)
	s.refuses("GET /mode/orders", "", codeNoMode)
	s.refuses("PUT /mode", `{"mode":"OFF"}`, codeBadMode)
	s.refuses(versions, body(required, `"id":40`), codeNotPermitted)
	s.refuses("PUT /mode/orders", `{"mode":"IMPORT"}`, codeNotPermitted)
	s.ok("PUT /mode/orders?force=true", `{"mode":"IMPORT"}`)

	s.refuses(versions, body(optional), codeNotPermitted)
	s.refuses(versions, body(required, `"id":1`), codeNotPermitted)
	s.refuses(versions, body(required, `"id":40,"version":1`), codeNotPermitted)
	s.ok(versions, body(required, `"id":40,"version":7`))
	s.ok(versions, body(required, `"id":40`))
	s.shows("/subjects/orders/versions", `[1,7]`)
	require.Equal(t, idBlock+1, s.add("addresses", address))

	s.ok("PUT /mode", `{"mode":"READONLY"}`)
	s.refuses("POST /subjects/other/versions", body(order), codeNotPermitted)
	s.refuses("DELETE /subjects/addresses", "", codeNotPermitted)
	s.ok("PUT /mode", `{"mode":"READONLY_OVERRIDE"}`)
	s.refuses(versions, body(optional, `"id":41`), codeNotPermitted)
	s.ok("DELETE /mode", "")
	s.shows("/mode", `{"mode":"READWRITE"}`)
}

func TestSoftAndHardDelete(t *testing.T) {
	s := newSite(t)
	s.add("orders", order)
	id := s.add("orders", optional)
	byID := fmt.Sprint("/schemas/ids/", id)

	s.refuses("DELETE /subjects/orders/versions/2?permanent=true", "", codeVersionNotDeleted)
	require.JSONEq(t, `2`, s.ok("DELETE /subjects/orders/versions/latest", ""))
	s.refuses("DELETE /subjects/orders/versions/2", "", codeVersionDeleted)
	s.shows("/subjects/orders/versions", `[1]`)
	s.shows("/subjects/orders/versions?deleted=true", `[1,2]`)
	s.shows(byID, body(optional))
	require.Equal(t, id, s.add("orders", optional))
	s.ok("DELETE /subjects/orders/versions/2?permanent=true", "")

	s.refuses("DELETE /subjects/orders?permanent=true", "", codeSubjectNotDeleted)
	require.JSONEq(t, `[1,3]`, s.ok("DELETE /subjects/orders", ""))
	s.refuses("DELETE /subjects/orders", "", codeSubjectDeleted)
	s.shows("/subjects", `[]`)
	s.shows("/subjects?deleted=true", `["orders"]`)
	s.ok("DELETE /subjects/orders?permanent=true", "")
	s.refuses("GET "+byID, "", codeNoSchema)
	require.Greater(t, s.add("orders", address), id)
}

func TestReferences(t *testing.T) {
	s := newSite(t)
	request := body(customer, refersTo("Address"))
	require.Contains(t, s.refuses("POST /subjects/Customer/versions", request, codeBadSchema), "does not exist")
	s.add("Address", address)
	s.ok("POST /subjects/Customer/versions", request)
	s.shows("/schemas/ids/2", request)
	s.shows("/subjects/Address/versions/1/referencedby", `[2]`)

	inline := record("Customer", field("home", record("Address", field("city", `"int"`))))
	require.Contains(t, s.refuses("POST /subjects/Customer/versions", body(inline), codeIncompatible), `field "city" of Address`)
	s.refuses("DELETE /subjects/Address", "", codeReferenced)
	s.ok("DELETE /subjects/Customer", "")
	s.ok("DELETE /subjects/Address", "")
}

func TestAnImportedBadDefaultDoesNotLockItsSubject(t *testing.T) {
	s, lax := newSite(t), record("R", field("n", `"string","default":null`))
	s.refuses("POST /subjects/r/versions", body(lax), codeBadSchema)
	s.ok("POST /subjects/r/versions?force=true", body(lax, `"id":7`))
	s.add("r", record("R", field("n", `["null","string"],"default":null`)))
}

func TestOtherSpellingsOfASchemaShareItsID(t *testing.T) {
	const (
		long = `{"type":"record","name":"shop.R","fields":[{"name":"a","type":{"type":"array","items":{"type":"int"}}},` +
			`{"name":"b","type":{"type":"enum","name":"E","namespace":"shop","symbols":["A"]}},{"name":"c","type":["null","shop.E"]}]}`
		short = `{"type":"record","name":"R","namespace":"shop","fields":[{"name":"a","type":{"type":"array","items":"int"}},` +
			`{"name":"b","type":{"type":"enum","name":"E","symbols":["A"]}},{"name":"c","type":["null","E"]}]}`
	)
	s := newSite(t)
	id := s.add("r", long)
	require.Contains(t, s.ok("POST /subjects/r", body(short)), fmt.Sprintf(`"id":%d`, id))
	for _, edit := range [][2]string{{`"shop"`, `"other"`}, {`"name":"E"`, `"name":"other.E"`}, {`"int"`, `{"type":"int","logicalType":"date"}`}} {
		s.refuses("POST /subjects/r", body(strings.Replace(short, edit[0], edit[1], 1)), codeNoSchema)
	}
}
