package format

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
)

// placeholder stands in a Debezium event for a TOASTed column that did not change.
const placeholder = "__debezium_unavailable_value"

// placeholders holds its spelling for each type of column, as compact JSON.
var placeholders = func() map[string]bool {
	const asUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a" // the version 3 UUID of its bytes
	var codes []string
	for _, b := range []byte(placeholder) {
		codes = append(codes, strconv.Itoa(int(b)))
	}
	hstore := `{"` + placeholder + `":"` + placeholder + `"}`
	forms := map[string]bool{
		"[" + strings.Join(codes, ",") + "]": true,
		`["` + asUUID + `"]`:                 true,
		hstore:                               true,
		strconv.Quote(hstore):                true,
	}
	for _, text := range []string{placeholder, base64.StdEncoding.EncodeToString([]byte(placeholder)), hex.EncodeToString([]byte(placeholder))} {
		forms[`"`+text+`"`] = true
		forms[`["`+text+`"]`] = true
	}
	return forms
}()

// isPlaceholder reports whether a raw value says that its column is unavailable.
func (s *scratch) isPlaceholder(raw string) bool {
	const longest = 1024 // with room for indentation
	switch {
	case len(raw) < len(placeholder) || len(raw) > longest:
		return false
	case raw[0] != '"':
		raw = s.keep(appendCompact(s.buffer, raw))
	default:
		raw = s.canonicalString(raw)
	}
	return placeholders[raw]
}
