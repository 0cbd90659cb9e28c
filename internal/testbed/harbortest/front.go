package harbortest

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// newProxy keeps the Host header, so that the server behind it names the proxy in its challenges and locations.
func newProxy(target *url.URL, transport http.RoundTripper) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
			r.Out.Header.Set("X-Forwarded-Proto", "https")
		},
	}
}

// statusWriter calls onStatus before the client can see the answer.
type statusWriter struct {
	http.ResponseWriter
	onStatus func(int)
	answered bool
}

func (w *statusWriter) WriteHeader(status int) {
	if !w.answered && status >= http.StatusOK {
		w.answered = true
		w.onStatus(status)
	}
	w.ResponseWriter.WriteHeader(status)
	if w.Header().Get("Content-Length") != "" {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // The headers arrive even if the body never does.
	}
}

func (w *statusWriter) Write(p []byte) (int, error) {
	if !w.answered {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(p)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Request is one that passed through the front.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Status int
}

func (r Request) String() string { return r.Method + " " + r.URL.String() }

// Writes reports whether the request could change anything.
func (r Request) Writes() bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

// Interceptor sees a request before Harbor does. It may change it, or answer it and return true.
type Interceptor func(w http.ResponseWriter, r *http.Request) (answered bool)

// front stands where a Harbor's nginx does, before the stand-in or a real Harbor alike. It lets one test
// watch and disturb its own traffic.
type front struct {
	next http.Handler

	mu        sync.Mutex
	requests  []Request
	intercept Interceptor
	expired   map[string]bool // every token seen, by whether it has expired
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	seen := Request{Method: r.Method, URL: new(*r.URL), Header: r.Header.Clone()}
	recorder := &statusWriter{ResponseWriter: w, onStatus: func(status int) {
		seen.Status = status
		adoptOrigin(w.Header(), r.Host)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests = append(f.requests, seen)
	}}
	// Harbor starts a session for API clients too, and checks CSRF tokens of those that send it back.
	http.SetCookie(w, &http.Cookie{Name: "sid", Value: "session", Path: "/"})
	token, isToken := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	f.mu.Lock()
	intercept := f.intercept
	if _, known := f.expired[token]; isToken && !known {
		f.expired[token] = false
	}
	if isToken && f.expired[token] {
		r.Header.Set("Authorization", "Bearer expired") // Harbor answers all invalid tokens alike.
	}
	f.mu.Unlock()
	if intercept == nil || !intercept(recorder, r) {
		f.next.ServeHTTP(recorder, r)
	}
	if !recorder.answered {
		recorder.WriteHeader(http.StatusOK)
	}
}

// adoptOrigin keeps the client at the front when Harbor names its own external address.
func adoptOrigin(header http.Header, host string) {
	if location, err := url.Parse(header.Get("Location")); err == nil && location.IsAbs() && strings.HasPrefix(location.Path, "/v2/") {
		location.Scheme, location.Host = "https", host
		header.Set("Location", location.String())
	}
	if _, rest, found := strings.Cut(header.Get("Www-Authenticate"), "/service/token"); found {
		header.Set("Www-Authenticate", `Bearer realm="https://`+host+"/service/token"+rest)
	}
}

// TakeRequests returns the requests that reached Host since the last call. The test's own set-up is not among them.
func (h *Harbor) TakeRequests() []Request {
	h.front.mu.Lock()
	defer h.front.mu.Unlock()
	taken := slices.Clone(h.front.requests)
	h.front.requests = nil
	return taken
}

// Intercept sets the interceptor, or with nil removes it.
func (h *Harbor) Intercept(intercept Interceptor) {
	h.front.mu.Lock()
	defer h.front.mu.Unlock()
	h.front.intercept = intercept
}

// ExpireTokens makes Harbor refuse, from their next request on, the tokens that have been used so far.
func (h *Harbor) ExpireTokens() {
	h.front.mu.Lock()
	defer h.front.mu.Unlock()
	for token := range h.front.expired {
		h.front.expired[token] = true
	}
}
