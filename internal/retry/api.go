package retry

import (
	"bytes"
	"io"
	"net/http"
)

const maxAPIAnswer = 16 << 20

// API is the policy as a transport, for a client that a library generates. Reads are tried again, and writes are not.
// Any answer but success is an error, and so is a web page. A redirect is not followed, since each request carries the password.
type API struct {
	Client *Client
	Gate   *Gate
	// Explain, if set, finds the server's own code and message in the body of a refusal.
	Explain func(body []byte) (code, message string)
}

// RoundTrip returns an answer whose body has been read whole.
func (a API) RoundTrip(req *http.Request) (answer *http.Response, err error) {
	attempt := func() error {
		if err := a.Gate.Enter(req.Context()); err != nil {
			return err
		}
		resp, err := a.Client.send(req, func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, a.Gate.Leave)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode/100 != 2 {
			return a.refusal(resp)
		}
		if err := CheckNoWebPage(resp); err != nil {
			return err
		}
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxAPIAnswer))
		if err == nil {
			a.Gate.Succeeded()
			answer = new(*resp)
			answer.Body = io.NopCloser(bytes.NewReader(body))
		}
		return err
	}
	if req.Method == http.MethodGet || req.Method == http.MethodHead {
		err = a.Client.Do(req.Context(), a.Gate, attempt)
	} else {
		err = attempt()
	}
	return answer, err
}

func (a API) refusal(resp *http.Response) *StatusError {
	if a.Explain == nil {
		return a.Client.Refusal(resp)
	}
	return a.Client.refusal(resp, a.Explain)
}
