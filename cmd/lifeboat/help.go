package main

import (
	"slices"

	"github.com/spf13/cobra"
)

// sections order the commands in --help. One that is in none is listed last.
var sections = []struct {
	title    string
	commands []string
}{
	{"Run a site:", []string{"standalone", "api", "worker", "credential"}},
	{"Set up and watch:", []string{"setup", "status", "verify", "doctor", "plan"}},
	{"Recover:", []string{"failover", "switchover", "failback", "reinstate", "rewind", "quarantine", "release", "destructive", "history", "cancel"}},
	{"Replace Java:", []string{"import", "mirror-maker"}},
}

// choices are what a shell offers as the value of a flag, in any command that has it.
var choices = map[string][]string{
	"role":       {"source", "mirror", "sink"},
	"rights":     {"read", "operate", "failover", "worker"},
	"log-level":  {"debug", "info", "warn", "error"},
	"log-format": {"text", "json"},
	"method":     {"checksum", "keys", "count", "sample", "newest"},
	"to":         {"dr", "prod"},
}

var completionExamples = map[string]string{
	"bash":       "  source <(lifeboat completion bash)",
	"zsh":        "  source <(lifeboat completion zsh)",
	"fish":       "  lifeboat completion fish | source",
	"powershell": "  lifeboat completion powershell | Out-String | Invoke-Expression",
}

// addHelp arranges --help and shell completion, once root has all its commands.
func addHelp(root *cobra.Command) {
	root.Example = "  lifeboat standalone --bootstrap-servers 127.0.0.1:9092 &\n" +
		"  lifeboat setup --prod-mongo mongodb://mongo.prod.example.com --dr-mongo mongodb://mongo.dr.example.com"
	for _, section := range sections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(section.commands, cmd.Name()) {
				cmd.GroupID = section.title
			}
		}
	}
	for _, cmd := range root.Commands() {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
		for flag, values := range choices {
			_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // Most commands lack the flag.
		}
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It was just added.
	completion.Short, completion.Example = "Print the completion script for bash, zsh, fish or PowerShell", completionExamples["bash"]
	for _, shell := range completion.Commands() {
		shell.Example = completionExamples[shell.Name()]
	}
}
