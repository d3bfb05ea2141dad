package engine

import (
	"encoding/json"
	"net/http"
)

// problemJSON is the content type of the default refusal (RFC 9457). Responses share it.
var problemJSON = []string{"application/problem+json"}

// A Problem is the default body of a refusal. It holds nothing from the request, so responses share it.
type Problem struct {
	Type     problemType `json:"type"`
	Title    string      `json:"title"`
	Status   int         `json:"status"`
	Violated []string    `json:"violated-policies,omitempty"`

	encoded []byte
}

// A problemType claims a response's content type when it is encoded. So an error handler that sends the
// Problem gets the right one, and one that writes a body of its own keeps its own.
type problemType struct {
	uri    []byte
	header http.Header
}

func (t *problemType) MarshalText() ([]byte, error) {
	if t.header != nil {
		t.header["Content-Type"] = problemJSON
	}
	return t.uri, nil
}

var (
	quotaExceeded   = []byte("https://iana.org/assignments/http-problem-types#quota-exceeded")
	reducedCapacity = []byte("https://iana.org/assignments/http-problem-types#temporary-reduced-capacity")

	unavailable = newProblem(http.StatusServiceUnavailable)
)

func newProblem(status int, violated ...string) *Problem {
	p := &Problem{Title: http.StatusText(status), Status: status, Violated: append([]string(nil), violated...)}
	switch status {
	case http.StatusTooManyRequests:
		p.Type.uri = quotaExceeded
	case http.StatusServiceUnavailable:
		p.Type.uri = reducedCapacity
	default:
		p.Type.uri = []byte("about:blank")
	}
	p.encoded = must(json.Marshal(p))
	return p
}

// String is what an error handler or a logger that prints the message shows.
func (p *Problem) String() string { return p.Title }

// Write sends the default refusal.
func (p *Problem) Write(w http.ResponseWriter) {
	body := p.JSON(w.Header())
	w.WriteHeader(p.Status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}

// JSON returns the body, which must not be changed, and sets its content type.
func (p *Problem) JSON(header http.Header) []byte {
	header["Content-Type"] = problemJSON
	return p.encoded
}

// For returns a copy for an error handler to encode, which then sets the content type in header. That
// is quicker than a json.Marshaler, whose bytes encoding/json scans again.
func (p *Problem) For(header http.Header) Problem {
	claiming := *p
	claiming.Type.header = header
	return claiming
}
