package main

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
)

type (
	queue       = workqueue.TypedRateLimitingInterface[ctrl.Request]
	rateLimiter = workqueue.TypedRateLimiter[ctrl.Request]
)

// pacing changes when a controller looks at an object, and nothing of what it then does.
func pacing() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 10,
		// Upstream's pause after an error grows to a quarter of an hour, for which a mended fault would go unnoticed.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](500*time.Millisecond, 3*time.Second),
		NewQueue: func(_ string, limiter rateLimiter) queue {
			return gatheringQueue{workqueue.NewTypedRateLimitingQueue(limiter)}
		},
	}
}

// gatheringQueue makes one reconcile of a burst of events. Each reconcile writes a status, which sets off the other controllers.
type gatheringQueue struct{ queue }

func (q gatheringQueue) Add(request ctrl.Request) { q.AddAfter(request, 500*time.Millisecond) }
