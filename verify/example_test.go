package verify_test

import (
	"context"
	"fmt"
	"time"

	"github.com/vks-airlock/vks-airlock/verify"
)

func ExampleRun() {
	result, err := verify.Run(context.Background(), verify.Job{
		Sources: []string{"../testdata/archive-v1/whole.tar"},
		Options: verify.Options{
			Trust: verify.Trust{Fingerprints: []string{"50c5615609e08d86a8fb41371876edaa73fa29157321ec22d0872c5a363000f4"}},
			At:    time.Date(2027, 1, 16, 22, 0, 0, 0, time.UTC),
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(result.Verdict(), "signed by", result.Bundles[0].Signer)
	// Output: pass signed by CN=Sample Signer
}
