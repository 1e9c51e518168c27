package fileio

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/recording"
)

// These stand for a column index in a dropCounter.
const (
	wholeRow        = -1
	impossibleValue = -2
)

// dropCounter counts the dropped cells of one column. They share one notice, which quotes the first error.
type dropCounter struct {
	column, count int
	time          float64
	firstErr      error
}

func (s *stream) dropBadRows() { s.rows.OnBadRow = func(err error) { s.drop(wholeRow, err) } }

func (s *stream) drop(column int, err error) {
	if s.findDrops(column) == nil {
		s.drops = append(s.drops, dropCounter{column: column, time: s.lastTime, firstErr: err})
	}
	s.findDrops(column).count++
}

func (s *stream) findDrops(column int) *dropCounter {
	if index := slices.IndexFunc(s.drops, func(d dropCounter) bool { return d.column == column }); index >= 0 {
		return &s.drops[index]
	}
	return nil
}

// checkRowCount returns an error if the table has no rows, or more than a few bad ones.
func (s *stream) checkRowCount() error {
	const alwaysAllowedCount, allowedFraction = 10, 0.05
	dropped := s.findDrops(wholeRow)
	switch {
	case dropped != nil && !s.isClaim && dropped.count > min(s.rowCount, max(alwaysAllowedCount, int(allowedFraction*float64(s.rowCount)))):
		return dropped.firstErr
	case s.rowCount == 0:
		return fmt.Errorf("%s: there are no rows below the header", s.path)
	}
	return nil
}

func (d dropCounter) toNotice(path string) recording.Notice {
	noun := "value"
	if d.column == wholeRow {
		noun = "row"
	}
	outcome := fmt.Sprintf("The %s was left out.", noun)
	if d.count > 1 {
		outcome = fmt.Sprintf("%d such %ss were left out.", d.count, noun)
	}
	return recording.Notice{Time: d.time, Kind: "malformed", Message: fmt.Sprintf("%s. %s", describeError(path, d.firstErr), outcome)}
}

// describeError omits the directory, since notices appear in reports and signed records.
func describeError(path string, err error) string {
	return strings.Replace(err.Error(), path, filepath.Base(path), 1)
}
