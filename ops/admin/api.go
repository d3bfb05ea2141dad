package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func isEndpoint(name string) bool { return name == "status" || endpoints[name] != nil }

func (h *handler) serveAPI(w http.ResponseWriter, r *http.Request, endpoint string) {
	answer, err := h.answer(w, r, endpoint)
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, answer)
}

func (h *handler) answer(w http.ResponseWriter, r *http.Request, endpoint string) (any, error) {
	if endpoint == "status" {
		if err := allow(w, r, http.MethodGet, http.MethodHead); err != nil {
			return nil, err
		}
		return h.status(), nil
	}
	if err := allow(w, r, http.MethodPost); err != nil {
		return nil, err
	}
	var req request
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&req); err != nil {
		return nil, badBody(err)
	}
	if decoder.More() {
		return nil, fail(http.StatusBadRequest, "the body must be one JSON object")
	}
	return endpoints[endpoint](h, r.Context(), req)
}

func allow(w http.ResponseWriter, r *http.Request, methods ...string) error {
	if slices.Contains(methods, r.Method) {
		return nil
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	return fail(http.StatusMethodNotAllowed, "use %s", methods[0])
}

// A failure is an error that the client can mend, and its status.
type failure struct {
	status int
	text   string
}

func (f *failure) Error() string { return f.text }

func fail(status int, format string, args ...any) error {
	return &failure{status, fmt.Sprintf(format, args...)}
}

func badBody(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fail(http.StatusRequestEntityTooLarge, "the body is over the 64 KB allowed")
	}
	return fail(http.StatusBadRequest, "the body cannot be read: %v", err)
}

// statusOf takes any error that is no failure for a store's.
func statusOf(err error) int {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.status
	}
	return http.StatusServiceUnavailable
}

func writeError(w http.ResponseWriter, err error) {
	writeJSON(w, statusOf(err), map[string]string{"error": err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no answer
}
