package api

import (
	"net/http"
	"slices"
	"time"
)

var (
	retryDelays = []time.Duration{100 * time.Millisecond, time.Second}
	passing     = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
)

// retryingTransport repeats a read after a fault that may pass, so that one hiccup does not leave a setting unread.
type retryingTransport struct{ next http.RoundTripper }

func (t retryingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	for attempt := 0; ; attempt++ {
		response, err := t.next.RoundTrip(request)
		if attempt == len(retryDelays) || request.Method == http.MethodPost || err == nil && !slices.Contains(passing, response.StatusCode) {
			return response, err
		}
		if err == nil {
			response.Body.Close()
		}
		select {
		case <-request.Context().Done():
			return nil, request.Context().Err()
		case <-time.After(retryDelays[attempt]):
		}
	}
}
