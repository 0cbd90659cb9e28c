package rehearse

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	masked = "(masked)"
	// Shorter values would mask ordinary words. The patterns still find them beside their names.
	shortestSecret = 4
	secretWords    = `passw|passphrase|pwd|secret|token|credential|private|auth|apikey|api[-_]key|access[-_]?key`
)

var (
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)` + secretWords + `|key$|pass$|^content$`)
	})
	// Each pattern keeps its groups.
	secretShapes = sync.OnceValue(func() []*regexp.Regexp {
		return []*regexp.Regexp{
			regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
			regexp.MustCompile(`(://)[^/\s"]*[^/\s"@](@)`),
			regexp.MustCompile(`(Post \\?"https://[^/"]+/)[^"\\]+`), // A webhook's URL.
			regexp.MustCompile(`(?i)(\b(?:bearer|basic) )[A-Za-z0-9._~+/=-]{12,}`),
			regexp.MustCompile(`(?i)((?:` + secretWords + `)\w*\\*":\s*\\*")[^"\\]+`),
			regexp.MustCompile(`(?i)((?:` + secretWords + `)\w*=)[^\s"\\,&]+`),
		}
	})
	userInfo = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[^\s:/@]+:([^\s]+)|([^\s:/@]+))@`) })
)

// secrets holds the values that stand under a credential's name in the objects that were sent or that the server validates.
type secrets []string

// learn finds them in any JSON: under a key, or as the value of a named variable, argument or environment entry.
func (s *secrets) learn(data json.RawMessage) {
	var value any
	if json.Unmarshal(data, &value) == nil {
		s.walk(value, false)
	}
}

func (s *secrets) walk(value any, secret bool) {
	switch value := value.(type) {
	case string:
		if secret {
			s.add(value)
		} else if strings.Contains(value, "@") {
			_, rest, isURL := strings.Cut(value, "://")
			// In a URL, a login without a password is a token.
			if match := userInfo().FindStringSubmatch(cmp.Or(rest, value)); match != nil && (isURL || match[1] != "") {
				s.add(match[1] + match[2])
			}
		}
	case []any:
		for _, item := range value {
			s.walk(item, secret)
		}
	case map[string]any:
		name, _ := value["name"].(string)
		for key, child := range value {
			// Names, references and the keys of labels are what a reader needs to find the fault.
			if !slices.Contains([]string{"name", "volumes", "tolerations", "taints", "matchExpressions"}, key) && !strings.HasSuffix(key, "Name") && !strings.HasSuffix(key, "Ref") {
				s.walk(child, secret || secretName().MatchString(key) || key == "value" && secretName().MatchString(name))
			}
		}
	}
}

// add also keeps the forms in which a message quotes a value: as JSON or as Go does, once or twice over.
func (s *secrets) add(value string) {
	if len(value) < shortestSecret || value == "true" || value == "false" {
		return
	}
	encoded, _ := json.Marshal(value) // A string always encodes.
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	for _, form := range []string{value, inner(string(encoded)), inner(strconv.Quote(value))} {
		*s = append(*s, form, inner(strconv.Quote(form)))
	}
}

func (s secrets) mask(text string) string {
	for _, secret := range slices.SortedFunc(slices.Values(s), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		text = strings.ReplaceAll(text, secret, masked)
	}
	for _, shape := range secretShapes() {
		text = shape.ReplaceAllString(text, "${1}"+masked+"${2}")
	}
	return text
}
