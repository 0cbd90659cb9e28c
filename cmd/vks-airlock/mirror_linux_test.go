package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

// A limit on the file's size stands in for a disk that fills, and needs no privileges.
func TestExportSurvivesADiskThatFills(t *testing.T) {
	g := newGap(t)
	big := sample.Digest(g.bigRelease())
	earlier := g.write("a.tar", []byte("an earlier file"))
	limited := make(chan struct{})
	g.toVendor.Inject(testbed.On(big, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		<-limited
		next.ServeHTTP(w, r)
	}))
	cmd := g.start("mirror", g.source+":1", "--to-tar", earlier)
	g.await("the transfer has begun", func() bool { return len(g.toVendor.Requests(big)) > 0 })
	err := unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 5 << 20, Max: 5 << 20}, nil)
	close(limited)
	if _ = cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	if said := fmt.Sprint(cmd.Stdout); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(said, "free some space") {
		t.Errorf("exit %d:\n%s", cmd.ProcessState.ExitCode(), said)
	}
	if _, err := os.Stat(earlier + ".partial"); err != nil || fileText(t, earlier) != "an earlier file" {
		t.Errorf("the partial file is gone (%v), or the earlier one changed", err)
	}
	g.run(0, "mirror", g.source+":1", "--to-tar", earlier)
	g.run(0, "verify", earlier)
}
