package api

import (
	"cmp"
	goflag "flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

var updateReference = goflag.Bool("update", false, "rewrite docs/rest-calls.md")

const referenceIntro = `# All REST calls

<!-- Generated from the routes: go test ./api -run Reference -update -->

[REST API](rest.md) explains errors, task states and replicas. A caller needs one of the [rights](security.md#credentials)
that a row lists.

| Call | Query | Right | Status | Does |
|---|---|---|---|---|
`

func allRoutes() []route {
	s := &server{replica: &replica{registry: &registry.Server{}}}
	return slices.Concat(s.routes(), s.localRoutes())
}

func statusesOf(r route) string {
	if r.doc.status == nil {
		return fmt.Sprint(http.StatusOK)
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(r.doc.status), "[]"), " ", ", ")
}

func TestReferenceIsUpToDate(t *testing.T) {
	const path = "../docs/rest-calls.md"
	routes := allRoutes()
	pathFirst := func(r route) string {
		method, path, _ := strings.Cut(r.line, " ")
		return path + " " + method
	}
	slices.SortFunc(routes, func(a, b route) int { return cmp.Compare(pathFirst(a), pathFirst(b)) })
	var page strings.Builder
	page.WriteString(referenceIntro)
	for _, r := range routes {
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n",
			r.line, strings.Join(r.doc.query, ", "), cmp.Or(strings.Join(r.needs.Names(), ", "), "none"), statusesOf(r), r.doc.summary)
	}
	if *updateReference {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page.String(), string(stored), "run: go test ./api -run Reference -update")
}

func TestReferenceByHandNamesRealCallsAndStatuses(t *testing.T) {
	parameter := regexp.MustCompile(`\{\w+\}`)
	statuses := map[string]string{}
	for _, r := range allRoutes() {
		statuses[parameter.ReplaceAllString(r.line, "{}")] = statusesOf(r)
	}
	page, err := os.ReadFile("../docs/rest.md")
	require.NoError(t, err)
	rows := regexp.MustCompile("(?m)^\\| (`[A-Z]+ [/C].*?) \\| (\\d[\\d, ]*) \\|").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, rows)
	for _, row := range rows {
		for call := range strings.SplitSeq(row[1], ", ") {
			line, _, _ := strings.Cut(strings.Replace(strings.Trim(call, "`"), " C", " /connectors/{}", 1), "?")
			assert.Contains(t, statuses[parameter.ReplaceAllString(line, "{}")], row[2], call)
		}
	}
}
