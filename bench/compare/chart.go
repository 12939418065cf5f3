package main

import (
	"bytes"
	"fmt"
	"io"
)

const (
	chartWidth, chartTop = 760, 84
	barsLeft, barsWidth  = 150, 540
	barPitch, groupGap   = 16, 14
)

// The colours stay apart for readers who confuse red and green.
var chartEngines = []struct{ name, label, colour string }{
	{mullion, "Mullion", "#0072b2"},
	{flink, "Flink", "#e69f00"},
	{streams, "Kafka Streams", "#cc79a7"},
	{floor, "floor", "#999999"},
}

// chart draws a group of bars for each workload. Workloads differ tenfold, so
// each group has its own scale, from zero.
func chart(all []contest, inputs sizes) []byte {
	groupHeight := len(chartEngines)*barPitch + groupGap
	height, note := chartTop+len(all)*groupHeight, footnote(all, inputs)
	if note != "" {
		height += barPitch
	}
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222">
<title>CPU time per record, by workload and engine</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">CPU microseconds per record (shorter is better)</text>
<text x="16" y="43" fill="#555">Between %[3]s. Bars are medians, lines span the runs. Each workload has its own scale.</text>
`, chartWidth, height, inputs)
	for i, engine := range chartEngines {
		x := barsLeft + 130*i
		fmt.Fprintf(&svg, `<rect x="%d" y="57" width="12" height="12" fill="%s"/><text x="%d" y="67">%s</text>`+"\n", x, engine.colour, x+17, engine.label)
	}
	for i, c := range all {
		drawGroup(&svg, c, chartTop+i*groupHeight)
	}
	if note != "" {
		fmt.Fprintf(&svg, `<text x="16" y="%d" fill="#555">%s</text>`+"\n", height-10, note)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func drawGroup(svg io.Writer, c contest, top int) {
	highest := 1e-9
	for _, engine := range chartEngines {
		if cost := c.cost[engine.name]; len(cost) > 0 {
			highest = max(highest, cost[len(cost)-1])
		}
	}
	x := func(cost float64) float64 { return barsLeft + barsWidth*max(0, cost)/highest }
	fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end" font-weight="bold">%s</text>`+"\n", barsLeft-10, top+11, c.workload)
	for i, engine := range chartEngines {
		cost, y := c.cost[engine.name], top+i*barPitch
		if len(cost) == 0 {
			fmt.Fprintf(svg, `<text x="%d" y="%d" fill="#777">%s: no result</text>`+"\n", barsLeft, y+11, engine.label)
			continue
		}
		low, high := x(cost[0]), x(cost[len(cost)-1])
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="13" fill="%s"/>`, barsLeft, y, x(cost.median())-barsLeft, engine.colour)
		fmt.Fprintf(svg, `<path d="M%.1f %d.5H%.1f" stroke="#222"/>`, low, y+6, high)
		fmt.Fprintf(svg, `<text x="%.1f" y="%d">%s</text>`+"\n", high+5, y+11, number(cost.median())+c.mark(engine.name))
	}
}
