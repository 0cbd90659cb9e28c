//go:build controllers

package controllers

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// conversionLink is the network between the API server and Cluster API's conversion webhook.
// It can fail for one namespace, so that an outage leaves the other tests alone.
type conversionLink struct {
	server *httptest.Server
	down   sync.Map
}

func startConversionLink(t *testing.T, hooks *envtest.WebhookInstallOptions) *conversionLink {
	webhook := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: webhookAddress(hooks)})
	webhook.Transport = &http.Transport{TLSClientConfig: webhookTrust(hooks), MaxIdleConnsPerHost: 16}
	link := &conversionLink{}
	link.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		review, err := io.ReadAll(r.Body)
		if err != nil || link.isDownFor(review) {
			http.Error(w, "no route to the webhook", http.StatusServiceUnavailable)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(review))
		webhook.ServeHTTP(w, r)
	}))
	t.Cleanup(link.server.Close)
	return link
}

func (l *conversionLink) isDownFor(review []byte) bool {
	for namespace := range l.down.Range {
		if bytes.Contains(review, fmt.Appendf(nil, `"namespace":%q`, namespace)) {
			return true
		}
	}
	return false
}

// outage runs during while no object of the namespace can be converted.
func (l *conversionLink) outage(namespace string, during func()) {
	l.down.Store(namespace, true)
	defer l.down.Delete(namespace)
	during()
}

func (l *conversionLink) settings() *apiextensions.CustomResourceConversion {
	return &apiextensions.CustomResourceConversion{Strategy: apiextensions.WebhookConverter, Webhook: &apiextensions.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig: &apiextensions.WebhookClientConfig{
			URL:      new(l.server.URL + "/convert"),
			CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.server.Certificate().Raw}),
		},
	}}
}

func webhookAddress(hooks *envtest.WebhookInstallOptions) string {
	return fmt.Sprintf("%s:%d", hooks.LocalServingHost, hooks.LocalServingPort)
}

func webhookTrust(hooks *envtest.WebhookInstallOptions) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(hooks.LocalServingCAData)
	return &tls.Config{RootCAs: roots}
}
