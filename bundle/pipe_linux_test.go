package bundle_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vks-airlock/vks-airlock/internal/testbed/gaptest"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

func TestAPipeIsNotWaitedForUnlessSomethingWritesToIt(t *testing.T) {
	g := gaptest.New(t)
	g.Release("1")
	for _, name := range []string{"pipe.tar", "pipe", "fed"} {
		if err := unix.Mkfifo(g.Path(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	g.Expect(2, "verify", g.Path("pipe.tar")).Stops("not a regular file")
	g.Expect(2, "verify", g.Path("pipe")).Stops("nothing writes to it")
	go func() { _ = os.WriteFile(g.Path("fed"), []byte(sample.ServiceYAML("3.6.3", g.Source+":1")), 0o600) }()
	g.Expect(0, "verify", g.Path("fed"))
}
