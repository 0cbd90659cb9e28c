package rules

import (
	"fmt"
	"strings"
	"testing"
)

// scope takes one pattern each for repositories and tags. A leading "!" excludes.
func scope(repositories, tags string) Scope {
	selector := func(pattern, matches, excludes string) []Selector {
		if pattern, negated := strings.CutPrefix(pattern, "!"); negated {
			return []Selector{{"doublestar", excludes, pattern}}
		}
		return []Selector{{"doublestar", matches, pattern}}
	}
	return Scope{selector(repositories, "repoMatches", "repoExcludes"), selector(tags, "matches", "excludes")}
}

func TestLocking(t *testing.T) {
	for _, c := range []struct {
		repositories, tags string
		locked             bool
	}{
		{"**", "**", true},
		{"", "", true},
		{"*", "**", false}, // One star stops at a slash.
		{"vendor/*", "3.*", true},
		{"{other,vendor/vks}", "{3.5.*,3.6.*}", true},
		{"vks", "**", false},
		{"!vendor/**", "**", false},
		{"!other", "!latest", true},
		{"**", "!3.?.?", false},
	} {
		rule, err := Immutability{scope(c.repositories, c.tags)}.Locking("vendor/vks", "3.6.3")
		if err != nil || (rule != nil) != c.locked {
			t.Errorf("repositories %q, tags %q: got %v, %v; want locked = %v", c.repositories, c.tags, rule, err, c.locked)
		}
	}
}

func TestForesee(t *testing.T) {
	release := []Artifact{{Tags: []string{"3.6.3", "sha256-0.imgpkg"}}}
	for i := 1; i < 6; i++ {
		release = append(release, Artifact{Tags: []string{fmt.Sprintf("sha256-%d.imgpkg", i)}})
	}
	all := scope("**", "**")
	for name, c := range map[string]struct {
		rules            []Retain
		locked           Immutability
		doomed, expiring int
	}{
		"everything is kept":               {rules: []Retain{{all, always, 0}}},
		"one tag keeps the whole artifact": {rules: []Retain{{scope("**", "*.imgpkg"), always, 0}}},
		"so does one that is not excluded": {rules: []Retain{{scope("**", "!3.*"), always, 0}}},
		"no rule is for this repository":   {rules: []Retain{{scope("other", "3.*"), always, 0}}},
		"only versions are kept":           {rules: []Retain{{scope("**", "3.*"), always, 0}}, doomed: 5},
		"a keeper for another repository":  {rules: []Retain{{scope("**", "3.*"), always, 0}, {scope("other", "**"), always, 0}}, doomed: 5},
		"too few places":                   {rules: []Retain{{all, "latestPushedK", 5}}, doomed: 1, expiring: 5},
		"just enough places":               {rules: []Retain{{all, "latestPulledN", 6}}, expiring: 6},
		"places that images cannot use":    {rules: []Retain{{scope("**", "3.*"), "latestPushedK", 50}}, doomed: 5, expiring: 1},
		"days":                             {rules: []Retain{{all, "nDaysSinceLastPush", 1}}, expiring: 6},
		"no days":                          {rules: []Retain{{all, "nDaysSinceLastPush", 0}}, doomed: 6},
		"never pulled":                     {rules: []Retain{{all, recentlyPulled, 7}}, doomed: 6},
		"rules add up":                     {rules: []Retain{{all, "latestPushedK", 1}, {scope("vks", "sha256-*"), always, 0}}},
		"immutable tags cannot be deleted": {rules: []Retain{{all, "latestPushedK", 1}}, locked: Immutability{all}},
		"an immutable version is too few":  {rules: []Retain{{scope("**", "v*"), always, 0}}, locked: Immutability{scope("**", "3.*")}, doomed: 5},
	} {
		got, err := Retention{Rules: c.rules}.Foresee("vks", release, c.locked)
		if err != nil || got.Doomed != c.doomed || got.Expiring != c.expiring {
			t.Errorf("%s: got %d doomed, %d expiring, %v; want %d and %d", name, got.Doomed, got.Expiring, err, c.doomed, c.expiring)
		}
	}
}

func TestWhatIsNotUnderstoodIsAnError(t *testing.T) {
	for name, rule := range map[string]Retain{
		"template":   {scope("**", "**"), "largestK", 3},
		"pattern":    {scope("**", "[3"), always, 0},
		"kind":       {Scope{Tags: []Selector{{"label", "withLabels", "keep"}}}, always, 0},
		"decoration": {Scope{Repositories: []Selector{{"doublestar", "nsMatches", "**"}}}, always, 0},
	} {
		if got, err := (Retention{Rules: []Retain{rule}}).Foresee("vks", []Artifact{{Tags: []string{"3.6.3"}}}, nil); err == nil {
			t.Errorf("%s: got %+v, want an error", name, got)
		}
	}
}
