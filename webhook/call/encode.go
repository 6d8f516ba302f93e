package call

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes a decoded value as JSON, with its keys sorted.
func Encode(value any) json.RawMessage { return appendValue(nil, value) }

func appendValue(dst []byte, value any) []byte {
	switch value := value.(type) {
	case Object:
		dst = append(dst, '{')
		for i, key := range slices.Sorted(maps.Keys(value)) {
			dst = appendValue(append(appendValue(comma(dst, i), key), ':'), value[key])
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for i, item := range value {
			dst = appendValue(comma(dst, i), item)
		}
		return append(dst, ']')
	case string:
		dst, _ = jsontext.AppendQuote(dst, value) // the only error is for invalid UTF-8, which it replaces
		return dst
	case json.Number:
		return append(dst, value...)
	case bool:
		return strconv.AppendBool(dst, value)
	default:
		return append(dst, "null"...)
	}
}

func comma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}
