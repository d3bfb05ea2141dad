package rules

import (
	"mime"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/respond"
)

func readResponse(n node) (respond.Custom, error) {
	r := respond.Custom{ContentType: "text/plain; charset=utf-8"}
	given, err := n.read(fields{
		"status":       into(&r.Status, func(n node) (int, error) { return n.number(http.StatusOK, 599) }),
		"body":         into(&r.Body, readBody),
		"content_type": into(&r.ContentType, readContentType),
	})
	if err != nil {
		return r, err
	}
	if n, ok := given["content_type"]; ok && r.Body == "" {
		return r, n.errorf("needs a body")
	}
	if standIn := r.Status == http.StatusOK && r.Body != ""; r.Status != 0 && r.Status < http.StatusBadRequest && !standIn {
		return r, given["status"].errorf("%d is no refusal; use 400 to 599, or 200 with a body that stands in for the answer", r.Status)
	}
	return r, nil
}

// readBody keeps the white space that text trims.
func readBody(n node) (string, error) {
	_, err := n.text()
	return n.Value, err
}

func readContentType(n node) (string, error) {
	text, err := n.text()
	if err != nil {
		return "", err
	}
	if kind, _, err := mime.ParseMediaType(text); err != nil || !strings.Contains(kind, "/") || !httpguts.ValidHeaderFieldValue(text) {
		return "", n.errorf("%.60q is not a media type such as application/json", text)
	}
	return text, nil
}
