package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	memory "github.com/google/go-containerregistry/pkg/registry"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
	"github.com/vks-airlock/vks-airlock/mirror"
)

// startExampleSite returns an empty registry, and in dir the YAMLs of a signed and an unsigned release in another.
func startExampleSite() (host, dir string, stop func()) {
	quiet := memory.Logger(log.New(io.Discard, "", 0))
	server, site := httptest.NewServer(memory.New(quiet)), httptest.NewServer(memory.New(quiet))
	host = server.Listener.Addr().String()
	vendor := sample.NewPublisher(http.DefaultTransport)
	vendor.Release(host+"/vendor/vks", "3.6.3", sample.NewSigner("Vendor"))
	vendor.Bundle(host+"/vendor/vks:unsigned", "unsigned")
	dir, err := os.MkdirTemp("", "example")
	for _, tag := range []string{"3.6.3", "unsigned"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, tag+".yaml"), []byte(sample.ServiceYAML("3.6.3", host+"/vendor/vks:"+tag)), 0o600))
	}
	if err != nil {
		log.Fatal(err)
	}
	return site.Listener.Addr().String(), dir, func() { server.Close(); site.Close(); os.RemoveAll(dir) }
}

func ExampleRun() {
	host, dir, stop := startExampleSite()
	defer stop()

	result, err := mirror.Run(context.Background(), mirror.Job{
		Sources:       []string{filepath.Join(dir, "3.6.3.yaml")},
		To:            mirror.Destination{Project: host + "/site"},
		ServiceOutput: filepath.Join(dir, "ready.yaml"),
		Access:        bundle.Access{AllowHTTP: true, Anonymous: true},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	ready, err := catalog.ReadService(filepath.Join(dir, "ready.yaml"))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(result.Verdict(), result.Bundles[0].Signatures, "signatures")
	fmt.Println(strings.TrimPrefix(ready.Bundles[0].Image, host))
	// Output:
	// pass 3 signatures
	// /site/vendor/vks:3.6.3
}

func ExampleRun_errors() {
	_, dir, stop := startExampleSite()
	defer stop()

	for _, name := range []string{"unsigned.yaml", "mistyped.yaml"} {
		result, err := mirror.Run(context.Background(), mirror.Job{
			Sources: []string{filepath.Join(dir, name)},
			To:      mirror.Destination{Archive: filepath.Join(dir, "vks.tar")},
			Access:  bundle.Access{AllowHTTP: true, Anonymous: true},
		})
		switch {
		case errors.Is(err, bundle.ErrInput):
			fmt.Println("bad input, exit code", result.ExitCode())
		case errors.Is(err, mirror.ErrRefused):
			fmt.Println("refused by", result.Findings[0].Check)
		}
	}
	// Output:
	// refused by bundle-signature
	// bad input, exit code 2
}
