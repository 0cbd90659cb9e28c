package userfile

import (
	"errors"
	"os"
	"testing"
)

func TestSameSeesThroughEveryKindOfPath(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(
		os.MkdirAll("real/deep", 0o755), os.WriteFile("real/old", nil, 0o600), os.WriteFile("real/other", nil, 0o600), os.Link("real/old", "hard"),
		os.Symlink("real", "dir"), os.Symlink("real/deep", "down"), os.Symlink("real/new", "dangling"), os.Symlink("dangling", "twice"), os.Symlink("loop", "loop"),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"real/old", "hard", true}, {"real/old", "dir/old", true}, {"real/new", "dir/new", true}, {"real/new", "twice", true},
		{"real/new", "down/../new", true}, {"real/new", "real/NEW", true}, {"real/unmade/new", "dir/unmade/./new", true},
		{"real/old", "real/other", false}, {"real/new", "new", false}, {"real/old", "real/new", false}, {"loop", "new", false}, {"", "", false},
	} {
		if Same(c.a, c.b) != c.same || Same(c.b, c.a) != c.same {
			t.Errorf("%q and %q: want %t", c.a, c.b, c.same)
		}
	}
	if err := Write("twice", []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile("real/new"); string(data) != "x" {
		t.Error("a write did not follow the links")
	}
}
