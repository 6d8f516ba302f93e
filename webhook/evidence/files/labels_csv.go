package files

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"checkrein.dev/checkrein/api/guard"
)

// layout says where a table's rows start and what their columns are. A column that is absent is -1.
type layout struct {
	separator           rune
	skipped             int
	id, verdict, source int
}

func csvRows(content []byte) ([]row, error) {
	content = bytes.ReplaceAll(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	l, body, err := findLayout(content)
	if err != nil {
		return nil, err
	}
	var rows []row
	for reader := newReader(body, l.separator); ; {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w", l.skipped+broken.StartLine, broken.Err)
		}
		line, _ := reader.FieldPos(0)
		r := row{line: l.skipped + line, id: cell(cells, l.id), verdict: cell(cells, l.verdict), source: cell(cells, l.source)}
		switch _, isHeader := headerLayout(cells); {
		case isHeader || strings.HasPrefix(cells[0], "#") || word(strings.Join(cells, "")) == "":
		case len(cells) == 1:
			return nil, fmt.Errorf("line %d has no column for its label: separate columns with %q throughout", r.line, l.separator)
		default:
			rows = append(rows, r)
		}
	}
}

func newReader(content []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(content))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

func cell(cells []string, column int) string {
	if column < 0 || column >= len(cells) {
		return ""
	}
	return cells[column]
}

// findLayout passes over a title, to a header. A file without one has an id and a label in each row.
func findLayout(content []byte) (l layout, body []byte, err error) {
	const longestTitle = 20
	lines := bytes.SplitAfterN(content, []byte("\n"), longestTitle+1)
	body, first := content, true
	for skipped, line := range lines[:min(len(lines), longestTitle)] {
		for _, separator := range ",;\t|" {
			cells, _ := newReader(line, separator).Read() // a line that is not CSV is no header
			l, found := headerLayout(cells)
			if !found && first && len(cells) == 2 && guard.Verdict(word(cells[1])).Valid() {
				l, found = layout{id: 0, verdict: 1, source: -1}, true
			}
			if found {
				l.separator, l.skipped = separator, skipped
				return l, body, nil
			}
		}
		body, first = body[len(line):], first && len(bytes.TrimSpace(line)) == 0
	}
	return l, nil, errors.New("line 1: there is no header with the columns id and label: start CSV with id,label and JSON with { or [")
}

var joined = strings.NewReplacer(" ", "", "_", "", "-", "")

// headerLayout prefers a label to a verdict, since a sheet made from decisions has the guard's own verdict too.
func headerLayout(cells []string) (layout, bool) {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = joined.Replace(word(cell))
	}
	column := func(choices ...string) int {
		for _, name := range choices {
			if i := slices.Index(names, name); i >= 0 {
				return i
			}
		}
		return -1
	}
	l := layout{id: column("decisionid", "id", "decision"), verdict: column("label", "verdict"), source: column("source")}
	return l, l.id >= 0 && l.verdict >= 0
}
