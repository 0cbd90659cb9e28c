package bundle_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/vks-airlock/vks-airlock/bundle"
)

func ExampleOpen() {
	// An archive needs no client.
	opened, err := bundle.Open(context.Background(), nil, bundle.Source{Archive: "../testdata/archive-v1/whole.tar"}, bundle.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer opened.Close()
	fmt.Println(opened.Digest())
	// Output: sha256:9b52543dc7d2a135d1f09acdc7fb82c4b37af3304c39f5cc023b79ac01128cee
}

func ExampleOpen_badInput() {
	_, err := bundle.Open(context.Background(), nil, bundle.Source{Archive: "../go.mod"}, bundle.Options{})
	fmt.Println(errors.Is(err, bundle.ErrInput), err)
	// Output: true ../go.mod is not an archive from vks-airlock or imgpkg: it is not a tar file
}
