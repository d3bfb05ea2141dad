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
	text               *limitText
	quota              quota
	remaining, seconds int64 // the parameters r and t
}

// WriteItems adds the items to both headers, after any that outer middleware has written. The two values
// are cut from one string, so it allocates twice however many items there are. An item whose name is
// taken is renamed.
func WriteItems(header http.Header, items []Item) {
	if len(items) == 0 {
		return
	}
	var outerState, outerPolicy []string
	if len(header) > 0 {
		outerState, outerPolicy = header[stateHeader], header[policyHeader]
	}
	buf := appendLines(make([]byte, 0, 256), outerState)
	for i := range items {
		item := &items[i]
		for (i > 0 || len(outerState) > 0) && isTaken(item.text, items[:i], outerState) {
			item.text = item.text.renamed()
		}
		if buf = appendParam(buf, item.text.statePrefix, item.remaining); item.quota.window > 0 {
			buf = appendParam(buf, ";t=", item.seconds)
		}
		buf = append(buf, separator...)
	}
	stateLen := len(buf) - len(separator)

	values := make([]string, 2)
	if len(items) == 1 && len(outerPolicy) == 0 && items[0].quota == items[0].text.quota { // the usual case, whose policy is ready made
		values[0], values[1] = items[0].text.policy, string(buf[:stateLen])
	} else {
		buf = appendLines(buf, outerPolicy)
		for _, item := range items {
			buf = append(item.text.appendPolicy(buf, item.quota), separator...)
		}
		both := string(buf[:len(buf)-len(separator)])
		values[0], values[1] = both[stateLen+len(separator):], both[:stateLen]
	}
	header[policyHeader], header[stateHeader] = slices.Clip(values[:1]), values[1:]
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
