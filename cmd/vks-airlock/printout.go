package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/vks-airlock/vks-airlock/internal/safetext"
)

// printout collects the text of a command that does not judge. It drops the control characters that a --catalog file may hold.
type printout struct{ text strings.Builder }

func (p *printout) line(format string, args ...any) {
	fmt.Fprintln(&p.text, safetext.Line(fmt.Sprintf(format, args...)))
}

// field prints an indented, labelled value, unless it is empty.
func (p *printout) field(label, value string) {
	if value != "" {
		p.line("   %-12s%s", label+":", value)
	}
}

func (p *printout) table(rows [][]string) {
	columns := tabwriter.NewWriter(&p.text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = safetext.Line(cell)
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A strings.Builder cannot fail.
	p.line("")
}

func (a *app) print(p *printout) error {
	_, err := fmt.Fprint(a.stdout, p.text.String())
	return err
}

// documentHeader starts the JSON of a command that does not judge.
type documentHeader struct {
	SchemaVersion int `json:"schemaVersion"`
}

func newDocumentHeader() documentHeader { return documentHeader{SchemaVersion: 1} }

func (a *app) printJSON(document any) error { return safetext.WriteJSON(a.stdout, document) }
