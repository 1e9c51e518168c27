package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// readSheets yields each sheet that is not empty as CSV, with one line for each row.
func readSheets(archive io.Reader) iter.Seq2[io.Reader, error] {
	return func(yield func(io.Reader, error) bool) {
		book, err := excelize.OpenReader(io.LimitReader(archive, MaxBufferedBytes), excelize.Options{UnzipSizeLimit: MaxBufferedBytes})
		if err != nil {
			yield(nil, fmt.Errorf("cannot read it as an .xlsx workbook: %w", err))
			return
		}
		defer book.Close()
		for _, sheet := range book.GetSheetList() {
			var text bytes.Buffer
			if err := writeSheet(&text, book, sheet); err != nil {
				yield(nil, fmt.Errorf("sheet %q: %w", sheet, err))
				return
			}
			if len(bytes.TrimSpace(text.Bytes())) > 0 && !yield(&text, nil) {
				return
			}
		}
	}
}

// writeSheet writes raw values, since formatted ones are rounded. Only its format identifies a
// number as a date, so the first rows are read both ways.
func writeSheet(text *bytes.Buffer, book *excelize.File, sheet string) error {
	raw, rawErr := book.Rows(sheet)
	formatted, formattedErr := book.Rows(sheet)
	properties, propertiesErr := book.GetWorkbookProps()
	if err := errors.Join(rawErr, formattedErr, propertiesErr); err != nil {
		return err
	}
	defer raw.Close()
	defer formatted.Close()
	from1904 := properties.Date1904 != nil && *properties.Date1904
	out := csv.NewWriter(text)
	isDate := map[int]bool{}
	for row := 0; raw.Next(); row++ {
		cells, err := raw.Columns(excelize.Options{RawCellValue: true})
		if err == nil && row < 2*maxHeaderLine && formatted.Next() {
			err = findDateColumns(isDate, cells, formatted)
		}
		if err != nil {
			return err
		}
		for column, cell := range cells {
			if serial, err := strconv.ParseFloat(cell, 64); err == nil && isDate[column] {
				cells[column] = formatDateCell(serial, from1904)
			}
		}
		if err := out.Write(cells); err != nil {
			return err
		}
		if text.Len() > MaxBufferedBytes {
			return fmt.Errorf("it holds more than the limit of %d MiB", MaxBufferedBytes>>20)
		}
	}
	out.Flush()
	return errors.Join(raw.Error(), out.Error())
}

func findDateColumns(isDate map[int]bool, raw []string, formatted *excelize.Rows) error {
	cells, err := formatted.Columns()
	for column, cell := range cells[:min(len(cells), len(raw))] {
		if _, parseErr := strconv.ParseFloat(cell, 64); parseErr != nil && cell != raw[column] && (strings.ContainsAny(strings.TrimLeft(cell, "-"), ":/-") || strings.Count(cell, ".") == 2) {
			isDate[column] = true
		}
	}
	return err
}

// formatDateCell formats a day number as a date and time, or as a time of day if it is under 1.
func formatDateCell(days float64, from1904 bool) string {
	const daysFrom1900To1904 = 1462
	if days >= 0 && days < 1 {
		_, clock, _ := splitDateTime(formatSerialDay(days))
		return clock
	}
	if from1904 {
		days += daysFrom1900To1904
	}
	return formatSerialDay(days)
}
