//go:build controllers

// Package controllers holds the gates' verdicts to what Cluster API's real controllers then do. make test-controllers runs it.
package controllers

import "testing"

// Machines are what makes this slow, so each cluster has only those that its scenarios need.
func TestControllers(t *testing.T) {
	s := startSite(t)
	s.run(t, "large", shape{ControlPlanes: 3, Workers: 1}, wholeUpgrade, schedulerCrashing)
	s.run(t, "single-a", shape{ControlPlanes: 1}, controlPlanePaused, clusterPaused, classNotReconciled, policyOnConfigMaps, webhookDown)
	s.run(t, "single-b", shape{ControlPlanes: 1}, lostManagedFields, hookAnnotation, unfinishedUpgrade)
	s.run(t, "pooled-a", shape{ControlPlanes: 1, Workers: 1}, drainRefused, poolPaused)
	s.run(t, "pooled-b", shape{ControlPlanes: 1, Workers: 1}, poolDeferred, poolReplacedOnDelete)
}
