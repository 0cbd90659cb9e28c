package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/internal/bytesize"
	"github.com/vks-airlock/vks-airlock/internal/safetext"
)

type statusStyle struct {
	status  Status
	counted string // as in "3 failed"
	ansi    string
}

// styles lists the statuses, worst first.
var styles = []statusStyle{
	{Fail, "failed", "1;31"},
	{Unknown, "unknown", "1;35"},
	{Pending, "pending", "1;36"},
	{Warn, "warned", "1;33"},
	{Waived, "waived", "33"},
	{Pass, "passed", "32"},
	{Skip, "skipped", "2"},
}

func rank(status Status) int {
	return slices.IndexFunc(styles, func(s statusStyle) bool { return s.status == status })
}

func (r *Report) worstFirst() []Finding {
	return slices.SortedStableFunc(slices.Values(r.Findings), func(a, b Finding) int {
		return cmp.Compare(rank(a.Status), rank(b.Status))
	})
}

// TextOptions shape the text form. The zero value is plain text.
type TextOptions struct {
	// Color adds terminal colours.
	Color bool
}

// WriteText writes the report for a person: failures first, one line for each check's passes, the verdict last.
// It leaves out Error, which belongs on standard error.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	t := newTextWriter(w, options)
	sorted := r.worstFirst()
	for _, group := range alike(sorted) {
		var objects []string
		for _, i := range group {
			objects = append(objects, sorted[i].Object)
		}
		t.finding(sorted[group[0]], objects...)
	}
	t.folded(fold(sorted))
	t.idleWaivers(r.Waivers)
	t.summary(r)
	t.line("%s", r.verdictLine())
	return t.out.Flush()
}

type textWriter struct {
	out *bufio.Writer
	TextOptions
}

func newTextWriter(w io.Writer, options TextOptions) textWriter {
	return textWriter{bufio.NewWriter(w), options}
}

// line is the only way out for text that others wrote, so it is where control characters are dropped.
func (t textWriter) line(format string, args ...any) {
	fmt.Fprintln(t.out, strings.TrimRight(safetext.Line(fmt.Sprintf(format, args...)), " "))
}

func (t textWriter) label(status Status) {
	label := safetext.Line(strings.ToUpper(string(status)))
	if i := rank(status); t.Color && i >= 0 {
		label = "\x1b[" + styles[i].ansi + "m" + label + "\x1b[0m"
	}
	fmt.Fprint(t.out, label, "  ")
}

// field keeps text on one line: what a registry or a cluster has said must not pose as a finding or a verdict.
func (t textWriter) field(prefix, text string) { t.detail(prefix, safetext.Line(text)) }

// detail indents every line of a text that has several, such as a diff.
func (t textWriter) detail(prefix, text string) {
	for line := range strings.Lines(text) {
		t.line("      %s%s", prefix, line)
		prefix = strings.Repeat(" ", len(prefix))
	}
}

// finding writes f once for all the objects that it holds for.
func (t textWriter) finding(f Finding, objects ...string) {
	if len(objects) > 1 {
		f.Object = plural(len(objects), "object")
	}
	t.label(f.Status)
	t.line("%s  %s  %s", f.Check, f.Object, f.Baseline.note())
	t.field("", f.Message)
	t.field("", f.waiverNote())
	for _, evidence := range f.Evidence {
		t.field("- ", evidence)
	}
	if len(objects) > 1 {
		var rows []string
		for row := range slices.Chunk(objects, 3) {
			rows = append(rows, safetext.Line(strings.Join(row, ", ")))
		}
		t.detail("On:   ", strings.Join(rows, ",\n"))
	}
	for step := range strings.Lines(f.Remedy) {
		t.field("Next: ", step)
	}
	t.field("See:  ", f.Reference)
	t.line("")
}

func (t textWriter) folded(groups [][]Finding) {
	for _, group := range groups {
		t.label(group[0].Status)
		t.line("%s  %s", group[0].Check, foldedMessage(group))
	}
	if len(groups) > 0 {
		t.line("")
	}
}

func (t textWriter) idleWaivers(uses []WaiverUse) {
	idle := slices.DeleteFunc(slices.Clone(uses), func(use WaiverUse) bool { return use.State == WaiverUsed })
	for _, use := range idle {
		t.line("Waiver for %s on %s: %s", use.Check, use.Object, use.outcome())
	}
	if len(idle) > 0 {
		t.line("")
	}
}

func (t textWriter) summary(r *Report) {
	for _, facts := range r.tables() {
		for _, fact := range facts {
			t.line("%-12s %s", fact.Name+":", fact.Value)
		}
		t.line("")
	}
	for _, fact := range r.Facts {
		t.line("%s: %s", fact.Name, fact.Value)
	}
	for _, f := range r.Resolved {
		t.line("Resolved since the baseline: %s  %s", f.Check, f.Object)
	}
	if len(r.Next) > 0 {
		t.line("Next:")
	}
	for i, step := range r.Next {
		t.line("  %d. %s", i+1, step)
	}
	if len(r.Facts)+len(r.Resolved)+len(r.Next) > 0 {
		t.line("")
	}
}

func (b Bundle) facts() []Fact {
	var destination, moved string
	if b.Transfer != nil {
		format := "%s sent, %s skipped"
		if b.Transfer.DryRun {
			format = "%s would be sent, %s skipped (dry run: nothing was written)"
		}
		destination = b.Transfer.Destination
		moved = fmt.Sprintf(format, bytesize.Format(b.Transfer.BytesSent), bytesize.Format(b.Transfer.BytesSkipped))
	}
	return slices.DeleteFunc([]Fact{
		{"Source", b.Source},
		{"Destination", destination},
		{"Root digest", b.Digest},
		{"Contents", fmt.Sprintf("artifacts: %d, signatures: %d", b.Artifacts, b.Signatures)},
		{"Bytes", moved},
		{"Signer", b.Signer},
		{"Fingerprint", b.Fingerprint},
	}, func(f Fact) bool { return f.Value == "" })
}

func (r *Report) verdictLine() string {
	if line, ok := r.Plan.verdictLine(); ok && r.ExitCode() == 0 {
		return line
	}
	var parts []string
	for _, style := range styles {
		if n := r.count(style.status); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, style.counted))
		}
	}
	if r.Strict && r.count(Warn) > 0 {
		parts = append(parts, "warnings fail under --strict")
	}
	if r.Error != nil {
		parts = append(parts, "the command did not finish")
	}
	if len(parts) == 0 {
		parts = []string{"nothing to report"}
	}
	word := map[int]string{0: "GO", 1: "NO-GO", 2: "ERROR", 3: "COULD NOT TELL", 4: "STILL ROLLING", 130: "INTERRUPTED"}
	return word[r.ExitCode()] + ": " + strings.Join(parts, ", ")
}
