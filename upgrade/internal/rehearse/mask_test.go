package rehearse

import (
	"strings"
	"testing"
)

func TestMaskHidesCredentialsAndKeepsTheCause(t *testing.T) {
	var s secrets
	s.learn([]byte(`{"variables": [{"name": "vmClass", "value": "huge"}, {"name": "adminPassword", "value": "hunter2<\"x"},
 {"name": "proxy", "value": {"http": "http://me:hunter3@proxy", "token": "hunter4", "secretName": "trust-bundle"}},
 {"name": "tls", "value": {"key": "hunter10", "repo": "https://hunter11@git.corp", "taints": [{"key": "dedicated"}]}}]}`))
	for text, kept := range map[string]string{
		`variables[vmClass].value: Unsupported value: "huge"`:                `Unsupported value: "huge"`,
		`variables[adminPassword].value: Invalid value: "hunter2<\"x": long`: "variables[adminPassword].value: Invalid value",
		`Invalid value: "\"hunter2\\u003c\\\"x\"": too long`:                 "too long",
		`hunter3 and hunter4 are weak, and trust-bundle is absent`:           "trust-bundle is absent",
		`hunter10 and hunter11 do not tolerate dedicated`:                    "tolerate dedicated",
		`bad proxy https://you:hunter5@proxy.corp:3128`:                      "proxy.corp:3128",
		`Invalid value: "{\"password\":\"hunter6\",\"user\":\"me\"}"`:        `\"user\":\"me\"`,
		`failed to call webhook: Post "https://hooks.corp/hunter7?t=1": EOF`: "hooks.corp",
		"--token=hunter8 and Bearer hunter9hunter9 fail":                     "fail",
		"-----BEGIN PRIVATE KEY-----\nhunter\n-----END PRIVATE KEY----- bad": "bad",
	} {
		if got := s.mask(text); strings.Contains(got, "hunter") || !strings.Contains(got, kept) {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}
