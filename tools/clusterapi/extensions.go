package main

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/exp/runtime/catalog"
	runtimeclient "sigs.k8s.io/cluster-api/exp/runtime/client"
)

// noExtensions is the Runtime SDK of a site on which no extension is registered. Upstream's client is in an internal package.
// The controllers that run here make only these two calls.
type noExtensions struct{ runtimeclient.Client }

func (noExtensions) CallAllExtensions(_ context.Context, _ catalog.Hook, _ metav1.Object, _ hooks.RequestObject, response hooks.ResponseObject) error {
	response.SetStatus(hooks.ResponseStatusSuccess)
	return nil
}

func (noExtensions) CallExtension(_ context.Context, _ catalog.Hook, _ metav1.Object, name string,
	_ hooks.RequestObject, _ hooks.ResponseObject, _ ...runtimeclient.CallExtensionOption,
) error {
	return fmt.Errorf("the extension handler %q is not registered", name)
}
