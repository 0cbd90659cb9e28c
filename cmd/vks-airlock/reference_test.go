package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The generator lives in a test so that it stays out of the binary. make docs runs it.
func TestCommandReference(t *testing.T) {
	const path = "../../docs/commands.md"
	want := commandReference()
	if os.Getenv("UPDATE_DOCS") != "" {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(want, strings.ReplaceAll(string(got), "\r\n", "\n")); diff != "" {
		t.Errorf("docs/commands.md has drifted from the commands: run make docs\n%s", diff)
	}
}

func commandReference() string {
	var index, sections strings.Builder
	commands := everyCommand()
	for _, cmd := range commands[1:] {
		if !cmd.IsAvailableCommand() || cmd.Parent().Name() == "completion" {
			continue
		}
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", commandName(cmd), strings.ReplaceAll(commandName(cmd), " ", "-"), cmd.Short)
		sections.WriteString(commandSection(cmd))
	}
	return fmt.Sprintf("# Commands\n\n<!-- Generated from the commands' help by make docs. Do not edit. -->\n\n"+
		"| Command | Job |\n|---|---|\n%s\nEvery command takes these flags, and `--help`:\n\n%s\n```text\n%s```\n%s",
		&index, flagTable(commands[0].PersistentFlags()), exitCodeHelp, &sections)
}

func commandSection(cmd *cobra.Command) string {
	usage := cmd.UseLine()
	if cmd.HasSubCommands() {
		usage = cmd.CommandPath() + " COMMAND"
	}
	if len(cmd.Aliases) > 0 {
		usage += "\nAlso spelt: " + strings.Join(cmd.Aliases, ", ")
	}
	section := fmt.Sprintf("\n## %s\n\n```text\n%s\n\n%s\n```\n\n```sh\n%s\n```\n", commandName(cmd), usage,
		strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)), strings.TrimSpace(strings.ReplaceAll(cmd.Example, "\n  ", "\n")))
	if cmd.HasAvailableLocalFlags() {
		section += "\n" + flagTable(cmd.LocalFlags())
	}
	return section
}

func flagTable(flags *pflag.FlagSet) string {
	table := "| Flag | Meaning |\n|---|---|\n"
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, meaning := pflag.UnquoteUsage(flag)
		spelling := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			spelling = "-" + flag.Shorthand + ", " + spelling
		}
		if !strings.Contains(" [] false 0 0s  ", " "+flag.DefValue+" ") {
			meaning += " (default " + flag.DefValue + ")"
		}
		escape := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`, "\n", " ").Replace
		table += fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(spelling, "|", `\|`), escape(meaning))
	})
	return table
}
