package yamlfile_test

import (
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/yamlfile"
)

func FuzzParseMemory(f *testing.F) {
	for _, seed := range [][3]string{
		{"a: [", "{},", "]"},
		{"a: [\"\n#\"", ",a", "]"},
		{"#\u0085", "-\u0085", ""},
		{"", "? ? ? ? ? ? ? ? ? ? ? ? ? ? ? ? a\n", ""},
		{"[]", " 1", ""},
		{"", "---\n", ""},
		{"a: [", "a: b,                    ", "]"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, start, unit, end string) {
		data := testbed.Swollen(start, unit, end)
		testbed.UnderMemoryCap(t, func() {
			if _, err := yamlfile.Parse("fuzz", data); err != nil && !problem.IsInput(err) {
				t.Errorf("not an input error: %.200v", err)
			}
		})
	})
}
