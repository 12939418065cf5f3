package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSpacesDoNotLengthenAToken(t *testing.T) {
	padding := strings.Repeat(" ", minTokenLength)
	for text, valid := range map[string]bool{padding: false, "short" + padding: false, " 0123456789abcdef \n": true} {
		file := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := (&HTTP{TokenFile: file}).ReadToken(); (err == nil) != valid {
			t.Errorf("%q: error %v", text, err)
		}
	}
}
