package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/cmd/cli"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
)

var update = flag.Bool("update", false, "rewrite docs/configuration.md")

const referenceIntro = `# Configuration

<!-- Generated from the flags and key declarations: go test ./cmd/lifeboat -run Reference -update -->

Processes take flags, and connectors take keys over [REST](rest.md). Every flag can also be set in the
environment, and the command line wins. Keys are text. Spaces around a value are ignored, a blank value means
the default, lists are separated by commas, and booleans may be in any letter case.
`

func TestReferenceIsUpToDate(t *testing.T) {
	const path = "../../docs/configuration.md"
	var page strings.Builder
	page.WriteString(referenceIntro)
	describeCommands(&page, newRoot())
	page.WriteString("\n## Keys of every connector\n")
	describeKeys(&page, connect.Class{}.AllKeys())
	for _, connector := range connectors {
		class := connector.Class()
		fmt.Fprintf(&page, "\n## %s\n\nRuns on workers with the role `%s`.\n", class.Name, class.Role)
		describeKeys(&page, class.Keys)
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page.String(), string(stored), "run: go test ./cmd/lifeboat -run Reference -update")
}

func describeCommands(page *strings.Builder, parent *cobra.Command) {
	seen := map[string]string{}
	for _, cmd := range parent.Commands() {
		fmt.Fprintf(page, "\n## %s\n\n%s.\n", cmd.CommandPath(), cmd.Short)
		if table := flagTable(cmd.Flags()); seen[table] != "" {
			fmt.Fprintf(page, "It takes the flags of `%s`.\n", seen[table])
		} else if cmd.HasFlags() {
			seen[table] = cmd.CommandPath()
			page.WriteString(table)
		}
		if cmd.Name() != "completion" {
			describeCommands(page, cmd)
		}
	}
}

func flagTable(flags *pflag.FlagSet) string {
	var table strings.Builder
	table.WriteString("\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(f)
		table.WriteString(row(code("--"+f.Name), code(cli.Variable(f)), code(strings.Trim(f.DefValue, "[]")), usage))
	})
	return table.String()
}

func describeKeys(page *strings.Builder, keys []config.Definition) {
	page.WriteString("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
	for _, key := range keys {
		spec, fallback := key.Spec(), ""
		if spec.Required {
			fallback = "required"
		} else if spec.Default != nil {
			fallback = code(*spec.Default)
		}
		page.WriteString(row(code(spec.Name), strings.ToLower(string(spec.Type)), fallback, spec.Doc))
	}
}

var cellEscapes = strings.NewReplacer("|", `\|`, "\n", " ")

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = cellEscapes.Replace(cell)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
