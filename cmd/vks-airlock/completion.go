package main

import (
	"io"

	"github.com/spf13/cobra"
)

// completionCommand replaces cobra's own, which has no examples and exits 0 on a mistyped shell.
func completionCommand() *cobra.Command {
	shell := func(name, example string, write func(root *cobra.Command, w io.Writer) error) *cobra.Command {
		return &cobra.Command{
			Use:               name,
			Short:             "Print the completion script for " + name,
			Example:           "  " + example,
			Args:              cobra.NoArgs,
			ValidArgsFunction: cobra.NoFileCompletions,
			RunE:              func(cmd *cobra.Command, _ []string) error { return write(cmd.Root(), cmd.OutOrStdout()) },
		}
	}
	return commandGroup("completion", "Print a script that completes commands, flags, check IDs and contexts in your shell",
		shell("bash", "# needs the bash-completion package\n  source <(vks-airlock completion bash)",
			func(root *cobra.Command, w io.Writer) error { return root.GenBashCompletionV2(w, true) }),
		shell("zsh", "source <(vks-airlock completion zsh)", (*cobra.Command).GenZshCompletion),
		shell("fish", "vks-airlock completion fish | source",
			func(root *cobra.Command, w io.Writer) error { return root.GenFishCompletion(w, true) }),
		shell("powershell", "vks-airlock completion powershell | Out-String | Invoke-Expression", (*cobra.Command).GenPowerShellCompletionWithDesc),
	)
}
