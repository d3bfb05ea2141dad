package respond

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

// A problemType is a Problem's "type" member. Encoding it also sets the response's Content-Type, if
// [Problem.For] gave it the header. Echo v4's error handler may send the Problem or a body of its own,
// and only in the first case must the response be labelled as a problem.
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

	unavailable = NewProblem(http.StatusServiceUnavailable)
)

// NewProblem returns the body for a status. Violated names the limits that refused.
func NewProblem(status int, violated ...string) *Problem {
	p := &Problem{Title: http.StatusText(status), Status: status, Violated: append([]string(nil), violated...)}
	switch status {
	case http.StatusTooManyRequests:
		p.Type.uri = quotaExceeded
	case http.StatusServiceUnavailable:
		p.Type.uri = reducedCapacity
	default:
		p.Type.uri = []byte("about:blank")
	}
	p.encoded, _ = json.Marshal(p) // strings and numbers always encode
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

// For returns a copy that sets the content type in header when an error handler encodes it. A
// json.Marshaler could do the same, but is slower, because encoding/json scans its bytes again.
func (p *Problem) For(header http.Header) Problem {
	bound := *p
	bound.Type.header = header
	return bound
}
