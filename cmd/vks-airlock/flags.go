package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vks-airlock/vks-airlock/internal/problem"
)

// givenValue returns a flag's value, or nil if it was not given.
func givenValue(cmd *cobra.Command, flag string) *string {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return new(cmd.Flags().Lookup(flag).Value.String())
}

func anyGiven(cmd *cobra.Command, flags ...string) bool {
	return slices.ContainsFunc(flags, cmd.Flags().Changed)
}

// refuseEmpty keeps an unset shell variable from turning one of these flags off.
func refuseEmpty(cmd *cobra.Command, flags ...string) error {
	for _, flag := range flags {
		if given := givenValue(cmd, flag); given != nil && *given == "" {
			return problem.Input("--%s is empty: is a shell variable unset?", flag)
		}
	}
	return nil
}

// refuseRepeats finds a flag that takes one value and was given two, of which the parser has kept the last.
// It shows neither, since they may be passwords.
func refuseRepeats(cmd *cobra.Command, args []string) error {
	if cmd.DisableFlagParsing {
		return nil
	}
	again := pflag.NewFlagSet("", pflag.ContinueOnError)
	again.AddFlagSet(cmd.Flags())
	var repeated error
	err := again.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			return nil
		}
		// Setting it compares the values, and not their spellings.
		kept := flag.Value.String()
		if flag.Value.Set(value) != nil || flag.Value.String() != kept {
			repeated = cmp.Or(repeated, problem.Input("--%s is given twice with different values, and takes only one", flag.Name))
			return flag.Value.Set(kept)
		}
		return nil
	})
	return cmp.Or(repeated, err)
}

// otherFiles returns the files that the flags which many commands share name, and the site file's, for a job to leave alone.
func otherFiles(cmd *cobra.Command) []string {
	files := siteOf(cmd).Files()
	for _, name := range []string{"catalog", "waivers", "report", "signer-ca", "key", "registry-ca-cert-path", "kubeconfig"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			files = append(files, valuesOf(flag)...)
		}
	}
	return files
}
