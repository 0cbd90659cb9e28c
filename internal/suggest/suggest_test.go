package suggest

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"pdb", "pkgi", "to-tar", "to-dir", "to-kubernetes", "registry-username", "strict"}
	for word, want := range map[string]string{
		"pbd": "pdb", "PKGI": "pkgi", "totar": "to-tar", "to_dir": "to-dir", "stirct": "strict", "to-kube": "to-kubernetes", "username": "registry-username",
		"": "", "x": "", "to": "", "verbose": "",
	} {
		if got := Nearest(word, candidates); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
