package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A row is the runs of one series.
type row struct {
	series
	runs   []figures
	failed int
}

// rowsOf lists a mode's series in the order of their last results.
func rowsOf(results []result, mode string) (rows []row) {
	for _, r := range results {
		if r.Mode != mode {
			continue
		}
		current := row{series: r.series}
		if i := slices.IndexFunc(rows, func(old row) bool { return old.series == r.series }); i >= 0 {
			current = rows[i]
			rows = slices.Delete(rows, i, i+1)
		}
		if r.Failure != "" {
			current.failed++
		} else {
			current.runs = append(current.runs, r.Figures)
		}
		rows = append(rows, current)
	}
	return rows
}

// A spread is one figure's values over some runs, in order.
type spread []float64

func (r row) spread(name figure) (s spread) {
	for _, run := range r.runs {
		if value, measured := run[name]; measured {
			s = append(s, value)
		}
	}
	slices.Sort(s)
	return s
}

func (s spread) median() float64 { return quantile(s, 0.5) }

func (s spread) String() string {
	if len(s) < 2 {
		return number(s.median())
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.median()), number(s[0]), number(s[len(s)-1]))
}

// quantile interpolates linearly. It is NaN for no values.
func quantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	whole, fraction := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	return sorted[below] + fraction*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

// number has about three digits, and is empty for what was not measured.
func number(value float64) string {
	decimals := 2
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return ""
	case size >= 100 || size == 0:
		decimals = 0
	case size >= 10:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// A contest is each engine's CPU per record on one workload.
type contest struct {
	workload string
	cost     map[string]spread
	// tenth is true of an engine whose cost is from a tenth of the input.
	tenth map[string]bool
}

// latestInputs passes over slow series if it can, since their sizes may be a tenth of the others'.
func latestInputs(rows []row) sizes {
	for _, r := range slices.Backward(rows) {
		if !r.slow() {
			return r.Sizes
		}
	}
	return rows[len(rows)-1].Sizes
}

// contests compares each engine's latest series among those of the given
// inputs or, for a slow one, of a tenth of them.
func contests(rows []row, inputs sizes) (all []contest) {
	for _, workload := range queries {
		c := contest{workload, map[string]spread{}, map[string]bool{}}
		for _, r := range rows {
			tenth := r.slow() && r.Sizes == inputs.tenth()
			if r.Workload == workload && (r.Sizes == inputs || tenth) {
				c.cost[r.Engine], c.tenth[r.Engine] = r.spread(cpuPerRecord), tenth && len(r.runs) > 0
			}
		}
		if len(c.cost) > 0 {
			all = append(all, c)
		}
	}
	return all
}

// mark follows a cost that the footnote applies to.
func (c contest) mark(engine string) string {
	if c.tenth[engine] {
		return " †"
	}
	return ""
}

func (c contest) cell(engine string) string { return c.cost[engine].String() + c.mark(engine) }

// footnote is empty if no cost has a mark.
func footnote(all []contest, inputs sizes) string {
	if !slices.ContainsFunc(all, func(c contest) bool { return c.tenth[flink] }) {
		return ""
	}
	return fmt.Sprintf("† From a tenth of the input: between %s.", inputs.tenth())
}

// lead is how many times Mullion's cost the cheaper peer has. It is NaN unless
// both peers were measured, since the missing one may be the cheaper.
func (c contest) lead() float64 {
	return ratio(min(c.cost[flink].median(), c.cost[streams].median()), c.cost[mullion].median())
}

// ratio is NaN where inputs too close in size gave a cost that is not positive.
func ratio(a, b float64) float64 {
	if a <= 0 || b <= 0 {
		return math.NaN()
	}
	return a / b
}

func render(dir string, results []result, echo io.Writer) error {
	var text strings.Builder
	var chartErr error
	if costs := rowsOf(results, "cost"); len(costs) > 0 {
		inputs := latestInputs(costs)
		all := contests(costs, inputs)
		writeHeadline(&text, all, inputs)
		writeBaseline(&text, all)
		chartErr = os.WriteFile(filepath.Join(dir, "cost.svg"), chart(all, inputs), 0o644)
	}
	for _, name := range modeOrder {
		if rows := rowsOf(results, name); len(rows) > 0 {
			writeDetails(&text, modes[name], rows)
		}
	}
	fmt.Fprint(echo, text.String())
	return errors.Join(chartErr, os.WriteFile(filepath.Join(dir, "results.md"), []byte(text.String()), 0o644))
}

func writeHeadline(w io.Writer, all []contest, inputs sizes) {
	fmt.Fprintf(w, "## CPU µs per record\n\nThe marginal cost between %s: median (lowest to highest).\n\n", inputs)
	writeHeader(w, "workload", "Mullion", "Flink", "Kafka Streams", "floor", "Mullion ÷ floor", "better peer ÷ Mullion")
	var logSum, leads float64
	for _, c := range all {
		writeCells(w, c.workload, c.cell(mullion), c.cell(flink), c.cell(streams), c.cell(floor),
			number(ratio(c.cost[mullion].median(), c.cost[floor].median())), number(c.lead()))
		if !math.IsNaN(c.lead()) {
			logSum, leads = logSum+math.Log(c.lead()), leads+1
		}
	}
	if leads > 1 {
		writeCells(w, fmt.Sprintf("geometric mean of %.0f", leads), "", "", "", "", "", number(math.Exp(logSum/leads)))
	}
	if note := footnote(all, inputs); note != "" {
		fmt.Fprintf(w, "\n%s\n", note)
	}
	fmt.Fprintln(w)
}

// writeBaseline writes nothing unless a second build was measured.
func writeBaseline(w io.Writer, all []contest) {
	measured := slices.DeleteFunc(slices.Clone(all), func(c contest) bool { return len(c.cost[baseline]) == 0 })
	if len(measured) == 0 {
		return
	}
	fmt.Fprint(w, "## CPU µs per record, beside the baseline\n\n")
	writeHeader(w, "workload", "Mullion", "baseline", "Mullion ÷ baseline")
	for _, c := range measured {
		writeCells(w, c.workload, c.cell(mullion), c.cell(baseline), number(ratio(c.cost[mullion].median(), c.cost[baseline].median())))
	}
	fmt.Fprintln(w)
}

func writeDetails(w io.Writer, m mode, rows []row) {
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(
			slices.Index(queries, a.Workload)-slices.Index(queries, b.Workload),
			slices.Index(engineNames, a.Engine)-slices.Index(engineNames, b.Engine),
			cmp.Compare(b.Keys, a.Keys))
	})
	fmt.Fprintf(w, "## %s\n\n", m.title)
	header := []string{"workload", "engine", "runs"}
	for _, column := range m.columns {
		header = append(header, string(column))
	}
	writeHeader(w, header...)
	var setups []string
	for _, r := range rows {
		setup := strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", r.Engine, r.Sizes, r.Tuning), "; ")
		if !slices.Contains(setups, setup) {
			setups = append(setups, setup)
		}
		runs := append([]string{strconv.Itoa(len(r.runs))}, mention("%d failed", r.failed)...)
		cells := []string{r.title(), fmt.Sprintf("%s (%d)", r.Engine, slices.Index(setups, setup)+1), strings.Join(runs, ", ")}
		for _, column := range m.columns {
			cells = append(cells, r.spread(column).String())
		}
		writeCells(w, cells...)
	}
	fmt.Fprintln(w)
	for i, setup := range setups {
		fmt.Fprintf(w, "%d. %s\n", i+1, setup)
	}
	fmt.Fprintln(w)
}

func writeHeader(w io.Writer, names ...string) {
	writeCells(w, names...)
	writeCells(w, slices.Repeat([]string{"---"}, len(names))...)
}

func writeCells(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
