package registry

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/problem"
)

// StatusError is an answer that the request did not want.
type StatusError struct {
	Request string
	Status  int
	// Code and Message are the registry's own, such as BLOB_UNKNOWN.
	Code, Message string

	retryAfter time.Duration
	// anonymous is set if the registry asks for logins and there was none to give.
	anonymous bool
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s: %d %s", e.Request, e.Status, http.StatusText(e.Status))
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

func (c *Client) statusError(resp *http.Response) *StatusError {
	e := &StatusError{Request: resp.Request.Method + " " + printable(resp.Request.URL), Status: resp.StatusCode}
	var body struct {
		Errors []struct{ Code, Message string }
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&body) == nil && len(body.Errors) > 0 {
		e.Code, e.Message = body.Errors[0].Code, c.secrets.hide(body.Errors[0].Message)
		if len(e.Message) > 400 {
			e.Message = strings.ToValidUTF8(e.Message[:400], "") + "…"
		}
	}
	wait := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(wait, 10, 32); err == nil {
		e.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(wait); err == nil {
		e.retryAfter = time.Until(at)
	}
	return e
}

// loginError is a token service's refusal. It hides its status from Status: that is no answer about an image.
type loginError struct {
	host   string
	answer *StatusError
}

func (e *loginError) Error() string { return fmt.Sprintf("logging in to %s: %v", e.host, e.answer) }

// Status returns the HTTP status with which the registry answered, or 0 if err is no such answer.
func Status(err error) int {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		return answer.Status
	}
	return 0
}

// IsAbsent reports whether the registry said that it does not have the thing.
func IsAbsent(err error) bool { return Status(err) == http.StatusNotFound }

// IsDenied reports whether the registry refused to say.
func IsDenied(err error) bool {
	return Status(err) == http.StatusUnauthorized || Status(err) == http.StatusForbidden
}

// IsLoginRefused reports whether a token service turned the login down.
func IsLoginRefused(err error) bool {
	login, ok := errors.AsType[*loginError](err)
	return ok && IsDenied(login.answer)
}

// IsEvasive reports whether the registry answered without saying if the thing exists.
func IsEvasive(err error) bool { return IsDenied(err) || Status(err) >= 500 }

// IsWithheld reports whether the registry has the thing, and a policy keeps it back.
func IsWithheld(err error) bool { return Status(err) == http.StatusPreconditionFailed }

// isOverQuota goes by Harbor's words, since its status and code are those of any refusal.
func isOverQuota(err error) bool {
	answer, ok := errors.AsType[*StatusError](err)
	return ok && answer.Status == http.StatusForbidden && strings.Contains(answer.Message, "exceed the configured upper limit")
}

func isCertificateError(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError))
}

func needsTLS(err error) bool {
	return errors.Is(err, errPlainHTTP) || errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError))
}

func wasAnonymous(err error) bool {
	if login, ok := errors.AsType[*loginError](err); ok {
		return login.answer.anonymous
	}
	answer, ok := errors.AsType[*StatusError](err)
	return ok && answer.anonymous
}

const howToLogIn = "Give it with --registry-username and --registry-password-stdin, " +
	"or for each registry with IMGPKG_REGISTRY_HOSTNAME_0, IMGPKG_REGISTRY_USERNAME_0 and IMGPKG_REGISTRY_PASSWORD_0"

// Advice returns the next step after a failed request.
func Advice(err error) string {
	switch {
	case problem.Next(err) != "":
		return problem.Next(err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "pass the registry's CA with --registry-ca-cert-path FILE"
	case isCertificateError(err):
		return "use the host name that the registry's certificate carries, and check the certificate's dates and this machine's clock"
	case needsTLS(err):
		return "serve the registry over TLS, or allow plain HTTP with --registry-insecure"
	case isOverQuota(err):
		return "have an administrator raise the project's storage quota, or free some of it, then run the command again"
	case (IsDenied(err) || IsLoginRefused(err)) && wasAnonymous(err):
		return "check the repository's path. If it is right, it needs a login, and none was given for this registry. " + howToLogIn
	case IsDenied(err), IsLoginRefused(err):
		return "check the login and its rights: the password may be wrong, or the account disabled or expired " +
			"(put a robot's name in single quotes, because of its $). " + howToLogIn
	case IsWithheld(err):
		return "run vks-airlock harbor check HOST/PROJECT --for SOURCE to find the policy that refuses it"
	case IsAbsent(err):
		return "check the repository's path and the tag"
	case errors.As(err, new(*net.DNSError)), errors.As(err, new(*net.OpError)):
		return "check the host name, the network and HTTPS_PROXY, then run the command again"
	}
	return "run the command again; --debug shows each request"
}
