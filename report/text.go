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
	t := textWriter{bufio.NewWriter(w), options}
	sorted := r.worstFirst()
	quiet := slices.IndexFunc(sorted, func(f Finding) bool { return f.Status == Pass || f.Status == Skip })
	if quiet < 0 {
		quiet = len(sorted)
	}
	for _, f := range sorted[:quiet] {
		t.finding(f)
	}
	t.folded(sorted[quiet:])
	t.summary(r)
	t.line("%s", r.verdictLine())
	return t.out.Flush()
}

type textWriter struct {
	out *bufio.Writer
	TextOptions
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

// detail indents every line of text, so that none of it can pose as a finding or a verdict.
func (t textWriter) detail(prefix, text string) {
	for line := range strings.Lines(text) {
		t.line("      %s%s", prefix, line)
		prefix = strings.Repeat(" ", len(prefix))
	}
}

func (t textWriter) finding(f Finding) {
	t.label(f.Status)
	t.line("%s  %s  %s", f.Check, f.Object, map[Change]string{New: "(new)", Existing: "(already there)"}[f.Baseline])
	t.detail("", f.Message)
	for _, evidence := range f.Evidence {
		t.detail("- ", evidence)
	}
	t.detail("Next: ", f.Remedy)
	t.detail("See:  ", f.Reference)
	t.line("")
}

func (t textWriter) folded(findings []Finding) {
	type key struct {
		status Status
		check  string
	}
	var order []key
	groups := map[key][]Finding{}
	for _, f := range findings {
		k := key{f.Status, f.Check}
		if groups[k] == nil {
			order = append(order, k)
		}
		groups[k] = append(groups[k], f)
	}
	for _, k := range order {
		group := groups[k]
		t.label(k.status)
		switch {
		case len(group) == 1:
			t.line("%s  %s", k.check, group[0].Message)
		case !slices.ContainsFunc(group, func(f Finding) bool { return f.Message != group[0].Message }):
			t.line("%s  %d objects: %s", k.check, len(group), group[0].Message)
		default:
			t.line("%s  %d objects, such as %s: %s", k.check, len(group), group[0].Object, group[0].Message)
		}
	}
	if len(order) > 0 {
		t.line("")
	}
}

func (t textWriter) summary(r *Report) {
	for _, b := range r.Bundles {
		t.bundle(b)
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

func (t textWriter) bundle(b Bundle) {
	row := func(name, value string) {
		if value != "" {
			t.line("%-12s %s", name+":", value)
		}
	}
	row("Source", b.Source)
	if b.Transfer != nil {
		row("Destination", b.Transfer.Destination)
	}
	row("Root digest", b.Digest)
	row("Contents", fmt.Sprintf("artifacts: %d, signatures: %d", b.Artifacts, b.Signatures))
	if b.Transfer != nil {
		format := "%s sent, %s skipped"
		if b.Transfer.DryRun {
			format = "%s would be sent, %s skipped (dry run: nothing was written)"
		}
		row("Bytes", fmt.Sprintf(format, bytesize.Format(b.Transfer.BytesSent), bytesize.Format(b.Transfer.BytesSkipped)))
	}
	row("Signer", b.Signer)
	row("Fingerprint", b.Fingerprint)
	t.line("")
}

func (r *Report) verdictLine() string {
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
