package simulate

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mullion/mullion/internal/format"
)

// maxLine leaves room for the largest record with its quotes escaped.
const maxLine = 2*format.MaxRecordBytes + 1<<20

// eachLine calls visit with every line that is not blank, and its number.
func eachLine(ctx context.Context, input io.Reader, name string, visit func(line []byte, number int) error) error {
	lines := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(splitLines())
	number := 1
	for ; lines.Scan(); number++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			if err := visit(line, number); err != nil {
				return fmt.Errorf("%s:%d: %w", name, number, err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than %d MiB", name, number, maxLine>>20)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}

// splitLines is bufio.ScanLines without its search of the whole line after each
// read, which takes seconds for one of some megabytes.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// A promptReader flushes the output before each read, which may wait for a
// person or a pipe. Results then show at once, and a file costs few writes.
type promptReader struct {
	input  io.Reader
	output *bufio.Writer
}

func (p promptReader) Read(b []byte) (int, error) {
	if err := p.output.Flush(); err != nil {
		return 0, err
	}
	return p.input.Read(b)
}

// A lineHandler adds the number of the current line to what a task logs.
type lineHandler struct {
	slog.Handler
	number *int
}

func (h lineHandler) Handle(ctx context.Context, r slog.Record) error {
	if *h.number > 0 {
		r = r.Clone()
		r.AddAttrs(slog.Int("line", *h.number))
	}
	return h.Handler.Handle(ctx, r)
}
