package upgrade_test

import (
	"testing"

	"github.com/vks-airlock/vks-airlock/internal/testbed/kubetest"
	"github.com/vks-airlock/vks-airlock/report"
	"github.com/vks-airlock/vks-airlock/upgrade"
)

func TestBaselineClusterOutOfSightIsNoGo(t *testing.T) {
	s := newSite(t)
	other := kubetest.Cluster{Namespace: "other", Name: "db"}.YAML()
	s.add(other)
	checks := []string{"cluster-health"}
	both, _ := s.collect(upgrade.Gate{Checks: checks})
	otherAlone, _ := s.collect(upgrade.Gate{Checks: checks, Site: upgrade.Site{Namespace: "other"}})
	gate := upgrade.Gate{Postflight: true, Checks: []string{"rollout"}, Baseline: both}

	s.add(grant("tenant", "team", vksGroups))
	tenant := gate
	tenant.Site.Kubeconfig = kubetest.Merge(t, "own", "team", map[string]string{"own": s.supervisor.User(t, "tenant")})
	r := s.settled(tenant, func(r *report.Report) bool { return r.ExitCode() == 3 })
	wantText(t, text(r), "UNKNOWN  rollout  other/db", "may not list clusters", "PASS  rollout")
	tenant.Site.Namespace = "team"
	want(t, s.run(tenant))

	s.supervisor.Remove(t, other)
	want(t, s.run(gate), "warn rollout")
	gate.Baseline = otherAlone
	r = s.run(gate)
	want(t, r, "unknown rollout")
	wantText(t, text(r), "may be another Supervisor")
}
