package checks

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vks-airlock/vks-airlock/upgrade/internal/admission"
	"github.com/vks-airlock/vks-airlock/upgrade/internal/snapshot"
)

// podController is a Deployment, StatefulSet or DaemonSet.
type podController struct {
	*snapshot.Controller
	kind string
}

// controllersIn returns the controllers of a namespace whose pods the selector takes in.
func controllersIn(store *snapshot.Store, namespace string, selector *metav1.LabelSelector) (found []podController, blind *snapshot.Gap) {
	for _, kind := range []*snapshot.Kind[snapshot.Controller]{snapshot.Deployments, snapshot.StatefulSets, snapshot.DaemonSets} {
		controllers, gap := kind.In(store, namespace)
		blind = snapshot.FirstBlind(blind, gap)
		for _, controller := range controllers {
			if admission.Selects(selector, controller.PodLabels()) {
				found = append(found, podController{controller, kind.Spec().Kind})
			}
		}
	}
	return found, blind
}

// webhookBackend is what answers a hook.
type webhookBackend struct {
	name     string
	external bool
	// missing is set when the Service is known not to exist.
	missing bool
	// controllers run its pods. With none, gap may say why.
	controllers []podController
	gap         *snapshot.Gap
}

func backendOf(store *snapshot.Store, hook admission.Hook) webhookBackend {
	name, inCluster := hook.ClientConfig.InCluster()
	b := webhookBackend{name: "Service " + name.Namespace + "/" + name.Name}
	if !inCluster {
		b = webhookBackend{name: hook.ClientConfig.URL, external: true}
	} else if service, gap := snapshot.WorkloadServices.Get(store, name.Namespace, name.Name); service == nil {
		b.missing, b.gap = gap == nil, gap
	} else if len(service.Spec.Selector) > 0 {
		b.controllers, b.gap = controllersIn(store, name.Namespace, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
	}
	if hook.IsGatekeepers() && len(b.controllers) == 0 && (b.external || b.gap != nil) {
		for _, deployment := range gatekeeperDeployments(store) {
			b.controllers = append(b.controllers, podController{deployment, "Deployment"})
		}
		b.external = b.external && len(b.controllers) == 0
	}
	return b
}

// needsPodNetwork is also true of a backend that could not be seen.
func (b webhookBackend) needsPodNetwork() bool {
	return !b.external && (len(b.controllers) == 0 || slices.ContainsFunc(b.controllers, func(c podController) bool { return !c.Spec.Template.Spec.HostNetwork }))
}

func (b webhookBackend) ready() (pods int) {
	for _, controller := range b.controllers {
		pods += controller.Ready()
	}
	return pods
}

// down reports whether the backend is known not to answer.
func (b webhookBackend) down() bool { return b.missing || len(b.controllers) > 0 && b.ready() == 0 }

func (b webhookBackend) String() string {
	switch {
	case b.missing:
		return "backend: " + b.name + ", which does not exist"
	case len(b.controllers) == 0:
		return "backend: " + b.name
	}
	network := "the pod network"
	if !b.needsPodNetwork() {
		network = "the host's network"
	}
	return fmt.Sprintf("backend: %s, %s %s, with %s ready on %s", b.name, b.controllers[0].kind, b.controllers[0].Name, count(b.ready(), "pod"), network)
}

// Gatekeeper is the parts of Gatekeeper in one cluster.
type Gatekeeper struct {
	// Configurations hold Gatekeeper's hooks and nobody else's.
	Configurations []WebhookConfiguration
	// Deployments answer the hooks.
	Deployments []*snapshot.Controller
	// Operators are Tanzu Mission Control's, in whichever namespace they run.
	Operators []*snapshot.Controller
}

// GatekeeperOf finds Gatekeeper in a workload cluster.
func GatekeeperOf(store *snapshot.Store) Gatekeeper {
	configurations, _ := webhookConfigurations(store)
	deployments, _ := snapshot.Deployments.All(store)
	return Gatekeeper{
		Configurations: slices.DeleteFunc(configurations, func(c WebhookConfiguration) bool {
			return len(c.Hooks) == 0 || slices.ContainsFunc(c.Hooks, func(h admission.Hook) bool { return !h.IsGatekeepers() })
		}),
		Deployments: gatekeeperDeployments(store),
		Operators:   slices.DeleteFunc(deployments, func(d *snapshot.Controller) bool { return d.Name != "gatekeeper-operator-manager" }),
	}
}

func gatekeeperDeployments(store *snapshot.Store) []*snapshot.Controller {
	deployments, _ := snapshot.Deployments.All(store)
	return slices.DeleteFunc(deployments, func(d *snapshot.Controller) bool {
		return d.Name != "gatekeeper-controller-manager" && d.Labels["gatekeeper.sh/operation"] != "webhook"
	})
}
