package rules

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// A jsonReader turns valid JSON into the nodes that the YAML parser gives. That parser reads most JSON
// itself, but not all that encoders write: it refuses "\/", and the surrogate pairs of an escaped emoji.
type jsonReader struct {
	decoder *json.Decoder
	data    []byte
	offset  int64 // how much of data has been read
	line    int   // the line at offset
}

// decodeJSON returns the value in data, which must be valid JSON.
func decodeJSON(data []byte) *yaml.Node {
	r := jsonReader{decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	r.decoder.UseNumber()
	return r.value()
}

func (r *jsonReader) token() json.Token {
	token, _ := r.decoder.Token() // valid JSON gives no error
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.data[r.offset:end], []byte("\n"))
	r.offset = end
	return token
}

func (r *jsonReader) value() *yaml.Node {
	token := r.token()
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
		n.Tag = "!!null"
	case string:
		n.Value, n.Style = token, yaml.DoubleQuotedStyle
	case json.Delim:
		if n.Kind = yaml.SequenceNode; token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			n.Content = append(n.Content, r.value())
		}
		r.token() // the closing bracket
	default:
		n.Value = fmt.Sprint(token)
	}
	return n
}
