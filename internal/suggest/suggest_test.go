package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	candidates := []string{"amount", "amounts", "allowed_lateness", "user", "n", "ts", "startsWith"}
	for word, want := range map[string]string{
		"amout":                     "amount",
		"amountss":                  "amounts",
		"allowd-latenes":            "allowed_lateness",
		"uesr":                      "user",
		"STARTSWITH":                "startsWith",
		"N":                         "n",
		"x":                         "",
		"id":                        "",
		"":                          "",
		"price":                     "",
		strings.Repeat("a", 10_000): "",
	} {
		if got, ok := Nearest(word, candidates); got != want || ok != (want != "") {
			t.Errorf("Nearest(%.20q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
