package debezium

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
)

// Placeholder stands in an event for a TOASTed column that did not change.
// Each type of column spells it in its own way, and none is shorter than this.
const Placeholder = "__debezium_unavailable_value"

const asHstore = `{"` + Placeholder + `":"` + Placeholder + `"}`

var (
	asBase64 = base64.StdEncoding.EncodeToString([]byte(Placeholder))
	asHex    = hex.EncodeToString([]byte(Placeholder))
)

// IsPlaceholderText reports whether the text of a string is the placeholder.
func IsPlaceholderText(text string) bool {
	return text == Placeholder || text == asBase64 || text == asHex || text == asHstore
}

// IsPlaceholderJSON reports whether an array or an object, as compact JSON, is the placeholder.
func IsPlaceholderJSON(compact string) bool { return collections[compact] }

var collections = func() map[string]bool {
	const asUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a" // the version 3 UUID of its bytes
	var codes []string
	for _, b := range []byte(Placeholder) {
		codes = append(codes, strconv.Itoa(int(b)))
	}
	forms := map[string]bool{"[" + strings.Join(codes, ",") + "]": true, asHstore: true}
	for _, text := range []string{Placeholder, asBase64, asHex, asUUID} {
		forms[`["`+text+`"]`] = true
	}
	return forms
}()
