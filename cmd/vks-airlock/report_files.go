package main

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/source"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade"
)

func reportWriter(path string) func(*report.Report, io.Writer) error {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json":
		return (*report.Report).WriteJSON
	case ".xml":
		return (*report.Report).WriteJUnit
	case ".html", ".htm":
		return (*report.Report).WriteHTML
	}
	return nil
}

// checkReportPath also refuses a file that the command line names for another purpose, such as the baseline.
func (a *app) checkReportPath(path string) error {
	if reportWriter(path) == nil {
		return problem.Input("--report %s: the name must end in .json, .xml (JUnit) or .html", path)
	}
	for i, arg := range a.args {
		flag, value, joined := strings.Cut(arg, "=")
		if joined && strings.HasPrefix(arg, "-") {
			arg = value
		} else if flag = ""; i > 0 {
			flag = a.args[i-1]
		}
		if flag == "--report" && filepath.Clean(arg) == filepath.Clean(path) {
			continue
		}
		// A list of files has commas between them.
		if source.Covers(arg, path) || slices.ContainsFunc(strings.Split(arg, ","), func(file string) bool { return userfile.Same(file, path) }) {
			return problem.Input("--report %s would overwrite a file that this command also uses: choose another name", path)
		}
	}
	if slices.ContainsFunc(a.siteFiles(), func(file string) bool { return userfile.Same(file, path) }) {
		return problem.Input("--report %s would overwrite the site file, or a file that it names: choose another name", path)
	}
	return cmp.Or(upgrade.RefuseJournal("--report", path), userfile.CheckOutput("--report", path))
}

// usableReportPaths is for a run that ended in bad usage, which may lie in one of these paths.
func (a *app) usableReportPaths() []string {
	return slices.DeleteFunc(flagValues(a.args, "--report"), func(path string) bool { return a.checkReportPath(path) != nil })
}

// writeReports runs however the command ended, so that no earlier run's "go" is left to be filed as this one's.
// A file that cannot be written fails the run, and the other files then say so.
func (a *app) writeReports(r *report.Report, paths []string) {
	for i, path := range paths {
		var content bytes.Buffer
		err := reportWriter(path)(r, &content)
		if err == nil {
			err = userfile.Write(path, content.Bytes(), 0o644)
		}
		if err != nil {
			failure := &report.Error{Kind: report.Unfinished, Message: err.Error(), Next: "give --report a place that can be written"}
			a.printError(failure)
			if r.Error == nil {
				r.Error = failure
			}
			a.writeReports(r, slices.Delete(slices.Clone(paths), i, i+1))
			return
		}
	}
}
