package main

import (
	"regexp"
	"strings"

	"github.com/vks-airlock/vks-airlock/report"
)

var (
	// opening is a first word that takes a capital, which a name such as kapp-controller or a command does not.
	opening = regexp.MustCompile(`^[a-z][a-z']*[ ,:]`)
	// verbatim is in a text that ends in something to type, where a full stop would be typed too.
	verbatim = regexp.MustCompile(`\b(kubectl|vks-airlock|imgpkg|cosign (verify|download)|openssl|sha256sum|govc) |^(cd|cat|export) |(://|\s/|--[a-z-]+[ =])\S*$`)
)

// inSentences finishes a report's texts. Checks write clauses, so that one can be part of another.
func inSentences(r *report.Report) {
	for _, findings := range [][]report.Finding{r.Findings, r.Resolved} {
		for i := range findings {
			f := &findings[i]
			f.Message = sentence(f.Message)
			steps := strings.Split(f.Remedy, "\n")
			for i := range steps {
				steps[i] = sentence(steps[i])
			}
			f.Remedy = strings.Join(steps, "\n")
		}
	}
	for i := range r.Next {
		r.Next[i] = sentence(r.Next[i])
	}
}

func sentence(text string) string {
	command := verbatim.FindStringIndex(text)
	if opening.MatchString(text) && (command == nil || command[0] > 0) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.Contains(text, " ") && command == nil && !strings.ContainsAny(text[len(text)-1:], ".!?") {
		text += "."
	}
	return text
}
