package respond

import (
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/core"
)

// The X-RateLimit headers hold one value each, so they state only the tightest of a request's limits:
// among its rules, other middleware, and an upstream whose headers a reverse proxy adds to ours.

const (
	xLimitHeader     = "X-Ratelimit-Limit"
	xRemainingHeader = "X-Ratelimit-Remaining"
	xResetHeader     = "X-Ratelimit-Reset"
)

var xHeaders = [...]string{xLimitHeader, xRemainingHeader, xResetHeader}

// Tightest is the limit that is closest to refusing a request, of those that it has been shown.
type Tightest struct {
	capacity, remaining int
	resetAfter          time.Duration
	exceeded            bool
	Found               bool
}

func (t *Tightest) consider(usages []core.Usage) {
	for i := range usages {
		u := &usages[i]
		tighter := !t.Found || u.Exceeded && !t.exceeded || u.Exceeded == t.exceeded && u.Remaining < t.remaining
		if tighter && isReported(&u.Limit) {
			*t = Tightest{u.Limit.Capacity(), u.Remaining, u.ResetAfter, u.Exceeded, true}
		}
	}
}

// XRateLimit is the values of one response's X-RateLimit headers. Each has room for a second value, so
// that Merge can see without a lookup whether anything has been added.
type XRateLimit struct {
	values [len(xHeaders)][2]string
}

// Write sets the headers, unless an outer middleware has reported a tighter limit.
func (x *XRateLimit) Write(header http.Header, t *Tightest) {
	if outer := header[xRemainingHeader]; len(outer) > 0 && !t.exceeded {
		if remaining, err := strconv.Atoi(outer[0]); err == nil && remaining < t.remaining {
			return
		}
	}
	// The values are cut from one string, which saves two allocations.
	buf := strconv.AppendInt(make([]byte, 0, 64), int64(t.capacity), 10)
	limitEnd := len(buf)
	buf = strconv.AppendInt(buf, int64(t.remaining), 10)
	remainingEnd := len(buf)
	text := string(strconv.AppendInt(buf, time.Now().Add(t.resetAfter+time.Second-1).Unix(), 10))
	for i, value := range [...]string{text[:limitEnd], text[limitEnd:remainingEnd], text[remainingEnd:]} {
		x.values[i][0] = value
		header[xHeaders[i]] = x.values[i][:1]
	}
}

// Merge is called before w sends its header. If values have been added since Write, it keeps only those
// of the limit with the least remaining.
func (x *XRateLimit) Merge(w http.ResponseWriter) {
	if x.values[0][1] != "" || x.values[1][1] != "" || x.values[2][1] != "" {
		x.merge(w.Header())
	}
}

func (x *XRateLimit) merge(header http.Header) {
	tightest, least := 0, 0.0
	for i, text := range header[xRemainingHeader] {
		if remaining, err := strconv.ParseFloat(text, 64); err == nil && (i == 0 || remaining < least) {
			tightest, least = i, remaining
		}
	}
	for i, name := range xHeaders {
		if values := header[name]; tightest < len(values) {
			header[name] = []string{values[tightest]}
		} else {
			delete(header, name) // what is left describes another limit
		}
		x.values[i][1] = ""
	}
}

// NewMergingWriter sets the X-RateLimit headers, and returns a Writer that merges them before they are sent.
func NewMergingWriter(w http.ResponseWriter, t *Tightest) *Writer {
	m := &struct { // in one allocation
		Writer
		XRateLimit
	}{Writer: Writer{ResponseWriter: w, Status: http.StatusOK}}
	m.x = &m.XRateLimit
	m.x.Write(w.Header(), t)
	return &m.Writer
}

// MergeHeaders merges the X-RateLimit headers of a Writer from NewMergingWriter, unless they have been sent.
func (w *Writer) MergeHeaders() {
	if w.x != nil && !w.Written {
		w.x.Merge(w.ResponseWriter)
	}
}
