package cli

import (
	"fmt"
	"slices"
	"strings"
)

// A choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	words  []string
	chosen string
}

func newChoice(words ...string) choice { return choice{words: words, chosen: words[0]} }

func (c *choice) String() string { return c.chosen }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("write %s", strings.Join(c.words, " or "))
	}
	c.chosen = word
	return nil
}
