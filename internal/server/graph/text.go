package graph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// String gives a line to each node, with what feeds it, under a heading for its stage.
func (g Graph) String() string {
	names := map[string]string{}
	for _, n := range g {
		names[n.ID] = n.Name
	}

	var text strings.Builder
	for i, n := range g {
		if i == 0 || !slices.Equal(n.Stages, g[i-1].Stages) {
			fmt.Fprintf(&text, "%s:\n", n.stagesText())
		}
		fmt.Fprintf(&text, "  %s <- %s\n", n.title(), n.inputsText(names))
	}
	return text.String()
}

// title leaves out the kind where a generated name says it, as "filter#1" does.
func (n *Node) title() string {
	if stem, _, _ := strings.Cut(n.Name, "#"); stem == n.Kind {
		return n.Name
	}
	return n.Kind + " " + n.Name
}

func (n *Node) stagesText() string {
	numbers := make([]string, len(n.Stages))
	for i, stage := range n.Stages {
		numbers[i] = strconv.Itoa(stage)
	}
	return nounList("Stage", numbers)
}

func (n *Node) inputsText(names map[string]string) string {
	if n.Kind == Source {
		return nounList("topic", n.Topics)
	}
	inputs := make([]string, len(n.Inputs))
	for i, id := range n.Inputs {
		inputs[i] = names[id]
	}
	return strings.Join(inputs, ", ")
}

// nounList gives "topic a", or "topics a, b".
func nounList(noun string, items []string) string {
	if len(items) > 1 {
		noun += "s"
	}
	return noun + " " + strings.Join(items, ", ")
}
