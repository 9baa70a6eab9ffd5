package main

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/lifeboat-dr/lifeboat/test/manual"
)

func output(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(args)
	require.NoError(t, root.ExecuteContext(t.Context()))
	return out.String()
}

// commandsIn parses each call of lifeboat in a shell script, and runs none. It gives the commands' paths.
func commandsIn(script string) (paths []string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || path.Base(call.Args[0].Lit()) != "lifeboat" {
			continue
		}
		args, err := expand.Fields(&expand.Config{Env: expand.FuncEnviron(placeholder)}, call.Args[1:]...)
		if err != nil {
			return nil, err
		}
		cmd, err := parse(args)
		if err != nil {
			return nil, fmt.Errorf("lifeboat %s: %w", strings.Join(args, " "), err)
		}
		paths = append(paths, cmd.CommandPath())
	}
	return paths, nil
}

func placeholder(variable string) string {
	if variable == "IFS" {
		return ""
	}
	return "1"
}

func parse(args []string) (*cobra.Command, error) {
	cmd, rest, err := newRoot().Find(args)
	if err != nil {
		return nil, err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	if err := cmd.ParseFlags(rest); err != nil || cmd.Flags().Changed("help") {
		return cmd, err
	}
	return cmd, cmd.ValidateArgs(cmd.Flags().Args())
}

func TestEveryCommandsHelpHasAnExampleThatParses(t *testing.T) {
	for commands := []*cobra.Command{newRoot()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		cmd := commands[0]
		name := cmd.CommandPath()
		assert.Contains(t, output(t, append(strings.Fields(name)[1:], "--help")...), "Examples:\n"+cmd.Example, name)
		shown, err := commandsIn(cmd.Example)
		assert.NoError(t, err, name)
		assert.True(t, slices.ContainsFunc(shown, func(path string) bool { return strings.HasPrefix(path, name) }), "%s needs an example of itself", name)
	}
}

func TestEveryCommandInTheDocsParses(t *testing.T) {
	const root = "../.."
	paths, err := manual.Paths(root)
	require.NoError(t, err)
	var all []string
	for _, path := range paths {
		page, err := manual.Read(filepath.Join(root, path))
		require.NoError(t, err)
		for _, block := range page.Blocks {
			if block.Language == "sh" {
				shown, err := commandsIn(block.Text)
				assert.NoError(t, err, "%s, under %q", path, block.Heading)
				all = append(all, shown...)
			}
		}
	}
	require.Contains(t, all, "lifeboat failover")
}

func TestWrongCommandsDoNotParse(t *testing.T) {
	for _, script := range []string{"lifeboat stats", "A=b bin/lifeboat status --dry-run &", "if lifeboat quarantine; then :; fi", "lifeboat plan --outage soon"} {
		_, err := commandsIn(script)
		require.Error(t, err, script)
	}
}

func TestCompletionOffersCommandsFlagsAndValues(t *testing.T) {
	for typed, offered := range map[string]string{"swi": "switchover", "setup --prod-m": "--prod-mongo", "worker --role ": "mirror"} {
		require.Contains(t, output(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(typed, " ")...)...), offered+"\n")
	}
	for flag := range choices {
		require.True(t, slices.ContainsFunc(newRoot().Commands(), func(cmd *cobra.Command) bool { return cmd.Flag(flag) != nil }), "no command has --%s", flag)
	}
}
