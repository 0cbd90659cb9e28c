package safetext

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"grün 日本": "grün 日本", "a\nb\tc\u2028d": "a b c d", "a\rb\x00\x7f": "ab", "\x1b[2Jx": "[2Jx", "a\u009bb": "ab", "a\u202eb\u2066": "ab", "a\x9bb": "a\uFFFDb",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Lines("a\r\n\x1bb"); got != "a\nb" {
		t.Errorf("Lines gave %q", got)
	}
}

func TestAShellReadsACommandBackAsItsWords(t *testing.T) {
	words := []string{"team-a/web", "", "a b", "it's", `"q"`, "$(echo x)", "`echo x`", "a;b", "*", "~", "#c", "a\nb", "tail\n", `\`, "{a,b}", "$HOME", "a|b&c>d"}
	shell := exec.Command("sh", "-c", Command(append([]string{"printf", `%s\0`}, words...)...))
	shell.Dir = t.TempDir()
	out, err := shell.Output()
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
		t.Errorf("the shell read %q, %v", got, err)
	}
	if got := Command("kubectl", "-n", "team-a", "--for=x/y:1"); got != "kubectl -n team-a --for=x/y:1" {
		t.Errorf("plain words were quoted: %s", got)
	}
}
