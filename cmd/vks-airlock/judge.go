package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/report"
)

// judgeFunc does a command's work. It may return a report with its error, to show what it had found by then.
// The policy is for decisions on the way, such as whether to start a copy; the caller applies it to the report.
type judgeFunc func(ctx context.Context, args []string, policy report.Policy) (*report.Report, error)

type judgeFlags struct {
	output string
	strict bool
}

// judging makes cmd a command that ends in a report. An error that is not the input's fault counts as onError.
func (a *app) judging(cmd *cobra.Command, onError report.ErrorKind, judge judgeFunc) *cobra.Command {
	var flags judgeFlags
	cmd.Flags().StringVarP(&flags.output, "output", "o", "text", "print the result as `FORMAT`: text or json")
	cmd.Flags().BoolVar(&flags.strict, "strict", false, "count warnings as failures")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.output != "text" && flags.output != "json" {
			return problem.Input("--output %q: use text or json", flags.output)
		}
		policy := report.Policy{Strict: flags.strict}
		r, err := judge(cmd.Context(), args, policy)
		if r == nil {
			r = &report.Report{}
		}
		if err == nil {
			err = cmd.Context().Err()
		}
		if err != nil {
			r.Error = describeError(cmd.Context(), err, onError)
			a.printError(r.Error)
		}
		r.Command, r.ToolVersion, r.Time = commandName(cmd), version, time.Now().UTC().Truncate(time.Second)
		policy.Apply(r)
		a.exitCode = r.ExitCode()
		switch {
		case flags.output == "json":
			return r.WriteJSON(a.stdout)
		case r.Error != nil && len(r.Findings) == 0:
			return nil
		}
		return r.WriteText(a.stdout, report.TextOptions{Color: a.useColor()})
	}
	return cmd
}
