package catalog

import (
	"slices"
	"strings"
	"unicode"
)

// Issue is one known way in which an upgrade sticks.
type Issue struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Check is the ID of the check that confirms it.
	Check string `json:"check"`
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
	// FixedIn is the first VKS version without the fault, if one is known.
	FixedIn string `json:"fixedIn,omitempty"`
	// Reference is the URL or title of the article that describes it.
	Reference string `json:"reference,omitempty"`
	// Symptoms are pieces of error text that point to it. In them "..." stands for a stretch of any text.
	Symptoms []string `json:"symptoms,omitempty"`
	// Hints are like Symptoms, but other faults print them too.
	Hints   []string `json:"hints,omitempty"`
	Sources []Source `json:"sources"`
}

// Issues lists the known issues.
func (c *Catalog) Issues() []Issue { return slices.Clone(c.issues) }

// Issue looks up a known issue by its ID.
func (c *Catalog) Issue(id string) (Issue, bool) {
	i := slices.IndexFunc(c.issues, func(issue Issue) bool { return issue.ID == id })
	if i < 0 {
		return Issue{}, false
	}
	return c.issues[i], true
}

// Reference returns the URL or title of a known issue's article, or "".
func (c *Catalog) Reference(issueID string) string {
	issue, _ := c.Issue(issueID)
	return issue.Reference
}

// Match is a known issue that a text shows.
type Match struct {
	Issue Issue `json:"issue"`
	// Matched is the symptom or hint that was found.
	Matched string `json:"matched"`
	// Possible is set when only a hint was found.
	Possible bool `json:"possible,omitempty"`
}

// Recognize returns the known issues that an error or a log shows, those with a symptom before those with only
// a hint. Case, white space, quotes and backslashes do not count, so wrapped and escaped text is recognised.
func (c *Catalog) Recognize(text string) []Match {
	squeezed := squeeze(text)
	shown := func(pattern string) bool { return containsPattern(squeezed, strings.Split(squeeze(pattern), "...")) }
	var sure, possible []Match
	for _, issue := range c.issues {
		if i := slices.IndexFunc(issue.Symptoms, shown); i >= 0 {
			sure = append(sure, Match{Issue: issue, Matched: issue.Symptoms[i]})
		} else if i := slices.IndexFunc(issue.Hints, shown); i >= 0 {
			possible = append(possible, Match{Issue: issue, Matched: issue.Hints[i], Possible: true})
		}
	}
	return append(sure, possible...)
}

func squeeze(text string) string {
	text = strings.NewReplacer(`\n`, "", `\r`, "", `\t`, "").Replace(text)
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\\' || unicode.Is(unicode.Quotation_Mark, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

// maxGap keeps the pieces of a symptom within one message of a long log.
const maxGap = 400

func containsPattern(text string, pieces []string) bool {
	for {
		_, after, found := strings.Cut(text, pieces[0])
		if !found || pieces[0] == "" {
			return false
		}
		if follows(after, pieces[1:]) {
			return true
		}
		text = after
	}
}

func follows(text string, pieces []string) bool {
	for _, piece := range pieces {
		at := strings.Index(text[:min(len(text), maxGap+len(piece))], piece)
		if at < 0 {
			return false
		}
		text = text[at+len(piece):]
	}
	return true
}
