package respond

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The IETF draft's two headers are lists (RFC 9651) with one item for each limit:
//
//	RateLimit-Policy: "api";q=100;w=60, "ip";q=10;w=1
//	RateLimit: "api";r=42;t=1, "ip";r=9;t=1

const separator = ", "

// An Item is one limit's entry in both headers.
type Item struct {
	text  *limitText
	quota quota
	state state
}

// WriteItems adds the items to both headers, after any that outer middleware has written. An item whose
// name is taken is renamed. More items take no more allocations.
func WriteItems(header http.Header, items []Item) {
	if len(items) == 0 {
		return
	}
	var outerState, outerPolicy []string
	if len(header) > 0 {
		outerState, outerPolicy = header[stateHeader], header[policyHeader]
	}
	values := make([]string, 2) // the response's own, since a handler may change a value in place
	if only := &items[0]; len(items) == 1 && len(outerState)+len(outerPolicy) == 0 && only.quota == only.text.quota {
		values[0], values[1] = only.text.policy, only.text.stateText(only.state) // the usual case, which is ready made
	} else {
		values[0], values[1] = joinItems(items, outerPolicy, outerState)
	}
	header[policyHeader], header[stateHeader] = slices.Clip(values[:1]), values[1:]
}

// joinItems returns the two headers' values, which it cuts from one string.
func joinItems(items []Item, outerPolicy, outerState []string) (policy, state string) {
	buf := appendLines(make([]byte, 0, 256), outerState)
	for i := range items {
		item := &items[i]
		for isTaken(item.text, items[:i], outerState) {
			item.text = item.text.renamed()
		}
		buf = append(item.text.appendState(buf, item.state), separator...)
	}
	stateLen := len(buf) - len(separator)
	buf = appendLines(buf, outerPolicy)
	for _, item := range items {
		buf = append(item.text.appendPolicy(buf, item.quota), separator...)
	}
	both := string(buf[:len(buf)-len(separator)])
	return both[stateLen+len(separator):], both[:stateLen]
}

// isTaken reports whether an earlier item, or one in the outer lines, has the text's name.
func isTaken(text *limitText, earlier []Item, outer []string) bool {
	for i := range earlier {
		if earlier[i].text.statePrefix == text.statePrefix {
			return true
		}
	}
	return slices.ContainsFunc(outer, func(line string) bool { return strings.Contains(line, text.statePrefix) })
}

// appendLines appends a header's lines, with a separator after each.
func appendLines(buf []byte, lines []string) []byte {
	for _, line := range lines {
		if line != "" {
			buf = append(append(buf, line...), separator...)
		}
	}
	return buf
}

func appendParam(buf []byte, prefix string, n int64) []byte {
	return strconv.AppendInt(append(buf, prefix...), n, 10)
}
