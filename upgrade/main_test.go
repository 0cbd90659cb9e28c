package upgrade_test

import (
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed/kubetest"
)

func TestMain(m *testing.M) {
	defer kubetest.StopShared()
	m.Run()
}
