package main

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"checkrein.dev/checkrein/webhook/evidence/bound"
	"checkrein.dev/checkrein/webhook/visible"
)

// evidenceSheet prints headings and tables, whose cells may hold what agents sent. The first failure shows in Flush.
type evidenceSheet struct{ *bufio.Writer }

func newEvidenceSheet(w io.Writer) evidenceSheet { return evidenceSheet{bufio.NewWriter(w)} }

func (s evidenceSheet) line(format string, args ...any) {
	fmt.Fprintln(s, visible.Line(fmt.Sprintf(format, args...)))
}

// table indents rows, and follows them with a gap. A header alone is left out.
func (s evidenceSheet) table(rows [][]string) {
	if len(rows) < 2 {
		return
	}
	t := newTable(s)
	for _, cells := range rows {
		t.row(append([]string{""}, cells...)...)
	}
	_ = t.Flush()
	s.line("")
}

func sheetCells(values ...any) []string {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = visible.Clip(fmt.Sprint(value), 160)
	}
	return cells
}

// sharePercent keeps three digits, so that a small rate never reads as none.
func sharePercent(share float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

func rateText(r bound.Rate) string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d of %d, at most %s", r.Count, r.Of, sharePercent(r.UpperBound))
}

func estimateText(e bound.Estimate) string {
	if e.Worth == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%s, at most %s", sharePercent(e.Rate), sharePercent(e.UpperBound))
}
