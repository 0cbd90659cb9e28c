package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/site"
)

const siteVariable = "VKS_AIRLOCK_SITE"

type siteKey struct{}

// siteOf returns the run's site file, which is empty if there is none.
func siteOf(cmd *cobra.Command) *site.File {
	if ctx := cmd.Context(); ctx != nil {
		if file, ok := ctx.Value(siteKey{}).(*site.File); ok {
			return file
		}
	}
	return &site.File{}
}

// sitePath also looks at the raw arguments, for a run whose flags could not be parsed.
func (a *app) sitePath() string {
	return cmp.Or(a.siteFlag, cmp.Or(flagValues(a.args, "--site")...), a.getenv(siteVariable))
}

// site reads the site file once.
func (a *app) site() (*site.File, error) {
	if a.loadedSite == nil && a.siteErr == nil {
		if a.loadedSite = (&site.File{}); a.sitePath() != "" {
			a.loadedSite, a.siteErr = site.Read(a.sitePath())
		}
	}
	return a.loadedSite, a.siteErr
}

// siteFiles returns the site file and, if it can be read, the files that it names.
func (a *app) siteFiles() []string {
	if file, err := a.site(); err == nil {
		return file.Files()
	}
	return []string{a.sitePath()}
}

// useSite gives cmd the site file, and the defaults that are no flag helper's to give.
func (a *app) useSite(cmd *cobra.Command) error {
	if err := refuseEmpty(cmd, "site"); err != nil {
		return err
	}
	file, err := a.site()
	if err != nil && a.siteFlag == "" {
		return fmt.Errorf("$%s: %w", siteVariable, err)
	} else if err != nil {
		return err
	}
	cmd.SetContext(context.WithValue(cmd.Context(), siteKey{}, file))
	if len(a.catalogFiles) == 0 {
		a.catalogFiles = atHand(cmd, file.Catalogs)
	}
	defaults := map[string][]string{"registry-map": sitePairs(file.Registry)}
	if !anyGiven(cmd, "to-tar", "to-dir", "to-repo", "to-project", "to-depot") {
		defaults["to-project"], defaults["to-depot"] = []string{file.Registry.Project}, []string{file.Registry.Depot}
	}
	// Set past the flag set, they do not count as given, so no suggested command repeats them.
	for name, values := range defaults {
		for _, value := range values {
			if flag := cmd.Flags().Lookup(name); flag != nil && !flag.Changed {
				err = errors.Join(err, flag.Value.Set(value))
			}
		}
	}
	return err
}

// runsOutside reports whether cmd may be running on the connected side, where the site's own files need not be.
func runsOutside(cmd *cobra.Command) bool {
	name := commandName(cmd)
	first, _, _ := strings.Cut(name, " ")
	return slices.Contains([]string{"verify", "kit build", "kit verify"}, name) || name == "mirror" && anyGiven(cmd, "to-tar", "to-dir") ||
		slices.Contains([]string{"version", "help", "completion", cobra.ShellCompRequestCmd}, first) || cmd.HasSubCommands()
}

// atHand leaves out the site's catalogs or waivers that are not on the connected side. Their lack can pass nothing there.
func atHand(cmd *cobra.Command, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Stat(path)
		return runsOutside(cmd) && errors.Is(err, fs.ErrNotExist)
	})
}

// fromSite says where the name of a file came from, since the command line does not show it.
func fromSite(cmd *cobra.Command, field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s, %s: %w", siteOf(cmd).Path, field, err)
}

// placeArgument returns the HOST/PROJECT that was given, else the site file's.
func placeArgument(cmd *cobra.Command, args []string, otherwise string) (string, error) {
	switch {
	case len(args) == 1 && args[0] != "":
		return args[0], nil
	case len(args) == 0 && otherwise != "":
		return otherwise, nil
	}
	return "", problem.Input("give one HOST/PROJECT, as in: %s harbor.corp/vks", cmd.CommandPath())
}
