// Package suggest finds the word that a user probably meant to type.
package suggest

import "strings"

const longestWord = 100

// Nearest returns the candidate closest to a mistyped word, or "" when none is close.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	if word == "" || len(word) > longestWord {
		return ""
	}
	best, bestDistance := "", min(len(word)/3, 2)+1
	for _, candidate := range candidates {
		if d := distance(word, candidate); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	for _, partial := range []func(string, string) bool{strings.HasPrefix, strings.HasSuffix} {
		for _, candidate := range candidates {
			if best == "" && len(word) >= 3 && partial(candidate, word) {
				best = candidate
			}
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], d[i-2][j-2]+1)
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
