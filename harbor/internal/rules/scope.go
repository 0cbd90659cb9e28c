// Package rules works out what a project's immutability and retention rules do to tags, as Harbor itself would.
package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar" // The major version that Harbor uses: later ones match differently.
)

// Selector picks repositories or tags by a pattern.
type Selector struct{ Kind, Decoration, Pattern string }

func (s Selector) excludes() bool {
	return s.Decoration == "excludes" || s.Decoration == "repoExcludes"
}

// picksAny reports whether the selector picks at least one of the names.
func (s Selector) picksAny(names ...string) (bool, error) {
	if s.Kind != "doublestar" || !s.excludes() && s.Decoration != "matches" && s.Decoration != "repoMatches" {
		return false, fmt.Errorf("a rule has the selector %q %q, which is not understood", s.Kind, s.Decoration)
	}
	for _, name := range names {
		matched, err := doublestar.Match(s.Pattern, name)
		if err != nil {
			return false, fmt.Errorf("a rule has the pattern %q: %w", s.Pattern, err)
		}
		if (matched || s.Pattern == "") != s.excludes() {
			return true, nil
		}
	}
	return false, nil
}

func (s Selector) String() string {
	if s.excludes() {
		return "excluding " + s.Pattern
	}
	return "matching " + s.Pattern
}

func allPick(selectors []Selector, names ...string) (bool, error) {
	for _, s := range selectors {
		if picked, err := s.picksAny(names...); !picked {
			return false, err
		}
	}
	return true, nil
}

// Scope is the repositories and tags that one rule applies to. A repository is named without its project.
type Scope struct{ Repositories, Tags []Selector }

// Everywhere reports whether the rule applies to a repository whatever its name.
func (s Scope) Everywhere() bool {
	return !slices.ContainsFunc(s.Repositories, func(r Selector) bool {
		return r.excludes() || r.Pattern != "**" && r.Pattern != ""
	})
}

func (s Scope) covers(repository string, tags ...string) (bool, error) {
	if picked, err := allPick(s.Repositories, repository); !picked {
		return false, err
	}
	return allPick(s.Tags, tags...)
}

// String words the scope as Harbor's UI does.
func (s Scope) String() string {
	join := func(selectors []Selector) string {
		words := make([]string, len(selectors))
		for i, selector := range selectors {
			words[i] = selector.String()
		}
		return strings.Join(words, " and ")
	}
	return fmt.Sprintf("repositories %s, tags %s", join(s.Repositories), join(s.Tags))
}

// Immutability is a project's immutable-tag rules.
type Immutability []Scope

// Locking returns the first rule that makes one of the tags immutable, or nil.
func (rules Immutability) Locking(repository string, tags ...string) (*Scope, error) {
	for i, rule := range rules {
		covered, err := rule.covers(repository, tags...)
		if err != nil {
			return nil, err
		}
		if covered {
			return &rules[i], nil
		}
	}
	return nil, nil
}
