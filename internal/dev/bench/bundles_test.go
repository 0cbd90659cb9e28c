package bench

import (
	"encoding/hex"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"golang.org/x/sync/errgroup"

	"github.com/vks-airlock/vks-airlock/internal/testbed"
	"github.com/vks-airlock/vks-airlock/internal/testbed/sample"
)

const mb = 1_000_000

// publish writes a root over bundles over images into one repository. Every bundle and every other image is signed.
func publish(registry *testbed.Registry, name string) {
	bundles, imagesEach, layers := 60, 5, func(i int) [][]byte { return [][]byte{sample.Bytes(fmt.Sprint(name, i), 64_000)} }
	switch name {
	case "configs":
		var images []string
		for i := range 8 {
			image, err := mutate.Config(empty.Image, v1.Config{User: hex.EncodeToString(sample.Bytes(fmt.Sprint(name, i), 5*mb))})
			if err != nil {
				panic(err)
			}
			images = append(images, registry.Put(registry.Host+"/vendor/"+name, image))
		}
		registry.Signed(registry.Bundle(registry.Host+"/vendor/"+name+":1.0.0", name, images...), sample.NewSigner("Benchmark"))
		return
	case "small1", "small2", "small3", "small4":
		bundles, imagesEach, layers = 1, 4, func(i int) [][]byte { return [][]byte{sample.Bytes(fmt.Sprint(name, i), 7*mb)} }
	case "addons10":
		bundles = 600
	case "large":
		bundles, imagesEach, layers = 1, 2, func(i int) [][]byte { return [][]byte{sample.Bytes(fmt.Sprint(name, i), 1000*mb)} }
	case "service":
		// 16 MB shared, 120 MB once, and 23 layers of 5 to 27 MB that add up to 324 MB.
		sizes := []int{120, 27, 25, 23, 22, 21, 20, 19, 18, 16, 15, 14, 13, 12, 11, 10, 10, 9, 8, 8, 7, 6, 5, 5}
		base := sample.Bytes("base", 16*mb)
		bundles, imagesEach, layers = 12, 2, func(i int) [][]byte { return [][]byte{base, sample.Bytes(fmt.Sprint(name, i), sizes[i]*mb)} }
	}
	repository, signer := registry.Host+"/vendor/"+name, sample.NewSigner("Benchmark", sample.RSA)
	nested := make([]string, bundles)
	var group errgroup.Group
	group.SetLimit(4)
	for b := range bundles {
		group.Go(func() error {
			var images []string
			for i := b * imagesEach; i < (b+1)*imagesEach; i++ {
				images = append(images, registry.Image(repository, layers(i)...))
				if i%2 == 0 {
					registry.Signed(images[len(images)-1], signer)
				}
			}
			nested[b] = registry.Signed(registry.Bundle(repository, fmt.Sprint(b), images...), signer)
			return nil
		})
		if b == 0 {
			_ = group.Wait() // The shared base goes up once.
		}
	}
	_ = group.Wait()
	registry.Signed(registry.Bundle(repository+":1.0.0", name, nested...), signer)
}
