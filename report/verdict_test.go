package report_test

import (
	"testing"

	"github.com/vks-airlock/vks-airlock/report"
)

func withStatuses(statuses ...report.Status) *report.Report {
	r := &report.Report{}
	for _, status := range statuses {
		r.Findings = append(r.Findings, report.Finding{Check: "pdb", Status: status, Object: "team-a/web", Message: "seen"})
	}
	return r
}

type verdictCase struct {
	statuses []report.Status
	strict   bool
	stopped  report.ErrorKind
	code     int
	verdict  string
}

func (c verdictCase) report() *report.Report {
	r := withStatuses(c.statuses...)
	if c.stopped != "" {
		r.Error = &report.Error{Kind: c.stopped, Message: "stopped"}
	}
	report.Policy{Strict: c.strict}.Apply(r)
	return r
}

var verdictCases = []verdictCase{
	{verdict: "pass"},
	{statuses: []report.Status{report.Pass, report.Warn, report.Skip, report.Waived}, verdict: "pass"},
	{statuses: []report.Status{report.Pass, report.Skip, report.Waived}, strict: true, verdict: "pass"},
	{statuses: []report.Status{report.Warn, report.Unknown}, strict: true, code: 1, verdict: "fail"},
	{statuses: []report.Status{report.Pending, report.Unknown, report.Fail}, code: 1, verdict: "fail"},
	{statuses: []report.Status{report.Pending, report.Unknown}, code: 3, verdict: "unknown"},
	{statuses: []report.Status{report.Pass, ""}, code: 3, verdict: "unknown"},
	{statuses: []report.Status{report.Pass, report.Pending}, code: 4, verdict: "pending"},
	{statuses: []report.Status{report.Fail}, stopped: report.BadInput, code: 2, verdict: "error"},
	{statuses: []report.Status{report.Pass}, stopped: report.Unfinished, code: 1, verdict: "fail"},
	{statuses: []report.Status{report.Pass}, stopped: report.Unreachable, code: 3, verdict: "unknown"},
	{statuses: []report.Status{report.Fail}, stopped: report.Unreachable, code: 1, verdict: "fail"},
	{statuses: []report.Status{report.Fail}, stopped: report.Interrupted, code: 130, verdict: "interrupted"},
}

func TestExitCode(t *testing.T) {
	for _, c := range verdictCases {
		if r := c.report(); r.ExitCode() != c.code || r.Verdict() != c.verdict {
			t.Errorf("%+v: got %d, %s", c, r.ExitCode(), r.Verdict())
		}
	}
}
