// Package files reads exports and label files, as people save them.
package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"runtime"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"checkrein.dev/checkrein/webhook/record"
)

const (
	longestLine = 64 << 20
	chunkBytes  = 256 << 10
)

// text drops a byte order mark, and decodes UTF-16 that has one.
func text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Export streams the records of `checkrein decisions export`, in order. A record that is there twice, as in exports
// that overlap, comes once. An error names its line, and is the last item.
func Export(file io.Reader) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		chunks, stop := make(chan *chunk, 2*runtime.GOMAXPROCS(0)), make(chan struct{})
		defer close(stop)
		go split(file, chunks, stop)
		seed, seen := maphash.MakeSeed(), map[uint64]struct{}{}
		for c := range chunks {
			<-c.decoded
			for _, r := range c.records {
				before := len(seen)
				if seen[maphash.String(seed, r.ID)] = struct{}{}; len(seen) > before && !yield(r, nil) {
					return
				}
			}
			if c.err != nil {
				yield(nil, c.err)
				return
			}
		}
	}
}

// chunk is some whole lines, which are decoded while the next are read.
type chunk struct {
	firstLine int
	lines     []byte
	decoded   chan struct{}
	records   []*record.Record
	err       error
}

func split(file io.Reader, chunks chan<- *chunk, stop <-chan struct{}) {
	defer close(chunks)
	lines := bufio.NewScanner(text(file))
	lines.Buffer(make([]byte, chunkBytes), longestLine)
	for number, more := 1, true; more; {
		c := &chunk{firstLine: number, lines: make([]byte, 0, chunkBytes+chunkBytes/8), decoded: make(chan struct{})}
		for len(c.lines) < chunkBytes && more {
			if more = lines.Scan(); more {
				c.lines = append(append(c.lines, lines.Bytes()...), '\n')
				number++
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			c.err = fmt.Errorf("line %d is over %d MiB, so it is no record", number, longestLine>>20)
		} else if err != nil {
			c.err = err
		}
		go c.decode()
		select {
		case chunks <- c:
		case <-stop:
			return
		}
	}
}

func (c *chunk) decode() {
	defer close(c.decoded)
	number := c.firstLine
	for line := range bytes.Lines(c.lines) {
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
			r, err := decodeRecord(line)
			if err != nil {
				c.err = fmt.Errorf("line %d is not a record from `checkrein decisions export`, which writes one a line: %w", number, err)
				return
			}
			c.records = append(c.records, r)
		}
		number++
	}
}

// The server has checked the names within each call already.
var trusting = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func decodeRecord(line []byte) (*record.Record, error) {
	r := &record.Record{}
	switch err := json.Unmarshal(line, r, trusting); {
	case err != nil:
		return nil, err
	case r.ID == "" || r.Time.IsZero() || !r.Verdict.Valid():
		return nil, errors.New("it needs an id, a time and a verdict")
	case r.Label != nil && !r.Label.Verdict.Valid():
		return nil, fmt.Errorf("its label %.40q is not a verdict", r.Label.Verdict)
	}
	return r, nil
}
