package report_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/testbed/saved"
	"github.com/vks-airlock/vks-airlock/report"
)

func readWaivers(t *testing.T, data []byte) ([]report.Waiver, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "waivers.yaml")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return report.ReadWaivers(path, []string{"pdb", "gatekeeper"})
}

func TestTheFirstWaiverFormatStillReads(t *testing.T) {
	text, err := os.ReadFile("../testdata/waivers-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := []report.Waiver{
		{Check: "pdb", Object: "*team-a/web*", Reason: "The single replica is drained by hand in the change window (CHG-1042).", Expires: "2031-03-31"},
		{Check: "gatekeeper", Object: "*", Reason: "The lab clusters cannot be reached from the jump host.", Expires: "2030-01-15"},
	}
	for name, save := range saved.Forms() {
		got, err := readWaivers(t, save(string(text)))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestWaiverDates(t *testing.T) {
	for _, date := range []string{"2031-03-04", "2031-3-4", "2031/03/04", "4 Mar 2031", "2031-03-04T00:00:00Z"} {
		got, err := readWaivers(t, []byte(`{"waivers": [{"check": "pdb", "object": "*", "reason": "r", "expires": "`+date+`"}]}`))
		if err != nil || got[0].Expires != "2031-03-04" {
			t.Errorf("%s: got %v, %v", date, got, err)
		}
	}
}

func TestBadWaiverFile(t *testing.T) {
	const start = "waivers:\n- check: pdb\n  object: a\n"
	for text, want := range map[string]string{
		"":                      "line 1: the waiver file is empty",
		"waiver: []":            `line 1: unknown field "waiver"`,
		"- check: pdb":          "line 1: the document must be",
		"waivers:\n-\n":         "check is missing",
		start:                   "line 2: reason is missing",
		start + "  reason: ' '": "line 4: reason is missing",
		start + "  reason: r\n  expiry: 2031-01-01":                                     `line 5: unknown field "expiry"`,
		start + "  reason: r\n  expires: 01/02/2031":                                    "line 5: expires is",
		start + "  reason: r\n  expires: 2031-02-30":                                    "line 5: expires is",
		start + "  reason: r\n  expires:":                                               "line 5: expires is",
		start + "  reason: r\n  check: gatekeeper":                                      "line 5: check is given twice",
		"waivers:\n- {check: pdb, reason: r}":                                           "line 2: object is missing",
		"waivers:\n- check: pdb\n  object: */web\n":                                     "line 3: not valid YAML: a value that starts with * needs quotes",
		"waivers:\n- {check: gatekeper, object: a, reason: r}":                          `line 2: "gatekeper" is not a check: did you mean "gatekeeper"?`,
		"waivers:\n- {check: '*', object: a, reason: r}":                                "the checks are pdb, gatekeeper",
		"waivers:\n" + strings.Repeat("- {check: pdb, object: a, reason: r}\n", 10_001): "limit of 10000",
	} {
		if _, err := readWaivers(t, []byte(text)); !problem.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestAWaiverCoversOnlyFailedAndUnknown(t *testing.T) {
	r := withStatuses(report.Fail, report.Unknown, report.Pending, report.Warn, report.Pass)
	r.Findings = append(r.Findings, report.Finding{Check: "addon", Status: report.Fail, Object: "team-a/web"})
	policy := report.Policy{Waivers: []report.Waiver{{Check: "pdb", Object: "*", Reason: "accepted"}}}
	if code := policy.ExitCode(r.Findings[:2]); code != 0 || r.Findings[0].Status != report.Fail {
		t.Errorf("ExitCode is %d, and left %+v", code, r.Findings[0])
	}
	policy.Apply(r)
	var got []string
	for _, f := range r.Findings {
		got = append(got, string(f.Status)+":"+string(f.WaivedStatus))
	}
	if want := "waived:fail waived:unknown pending: warn: pass: fail:"; strings.Join(got, " ") != want || r.Waivers[0].Findings != 2 {
		t.Errorf("got %q and %+v", got, r.Waivers)
	}
}

func TestWaiverPatterns(t *testing.T) {
	for pattern, want := range map[string]bool{
		"team-a/web": true, "*": true, "team-*": true, "*web": true, "t*a*b": true, "team-?/web": true, "team-a/web**": true,
		"web": false, "team-a": false, "team-a/web?": false, "team.a/web": false, "team-[a]/web": false, "TEAM-A/*": false, "*x*": false,
	} {
		policy := report.Policy{Waivers: []report.Waiver{{Check: "pdb", Object: pattern}}}
		if got := policy.ExitCode(withStatuses(report.Fail).Findings) == 0; got != want {
			t.Errorf("%q covers team-a/web: %v", pattern, got)
		}
	}
}

func TestAWaiverHoldsThroughItsLastDay(t *testing.T) {
	midnight := time.Date(2031, 4, 1, 0, 0, 0, 0, time.UTC)
	waivers := []report.Waiver{{Check: "pdb", Object: "*", Reason: "CHG-1", Expires: "2031-03-31"}, {Check: "addon", Object: "*", Reason: "old"}}
	for now, wants := range map[time.Time][]string{
		midnight.Add(-time.Second): {"WAIVED  pdb", "Waived until 2031-03-31 (was fail): CHG-1", "Waiver for addon on *: unused", "GO: 1 waived"},
		midnight:                   {"FAIL  pdb", "Waiver for pdb on *: expired on 2031-03-31, and no longer covers 1 finding", "NO-GO: 1 failed"},
	} {
		r := withStatuses(report.Fail)
		report.Policy{Waivers: waivers, Now: now, Strict: true}.Apply(r)
		wantAll(t, "\n"+text(t, r), wants...)
	}
}
