package table

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

type reading struct{ time, watts float64 }

var cleanReadings = []reading{{1772359205, 10}, {1772359205.5, 1210.5}, {1772359206, 10.25}}

const cleanTable = "time,watts\n1772359205,10.00\n1772359205.5,1210.5\n1772359206,10.25\n"

func powerOptions(format Format) Options {
	return Options{Format: format, ExpectedColumns: "time and watts", IsHeader: func(c Columns) bool { return c.Has(TimeNames...) && c.Has("watts", "power") }}
}

func readPower(rows *Reader) ([]reading, error) {
	clock, _ := rows.Find(TimeNames...)
	power, err := rows.Find("watts", "power")
	if err != nil {
		return nil, err
	}
	conversion, err := rows.Conversion(power, Power)
	if err != nil {
		return nil, err
	}
	var all []reading
	for timeline := rows.Timeline(max(clock, 0)); timeline.Next(); {
		watts, err := rows.Quantity(power, conversion)
		if err != nil {
			return nil, err
		}
		all = append(all, reading{timeline.At, watts})
	}
	return all, rows.Err()
}

func readFile(t *testing.T, content string, format Format) (all []reading, isTruncated bool, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "power.csv")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	rows, err := Open(path, powerOptions(format))
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()
	all, err = readPower(rows)
	return all, rows.IsTruncated(), err
}

func compressGzip(text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write([]byte(text))
	w.Close()
	return compressed.String()
}

func buildWorkbook(t *testing.T, dates bool) string {
	t.Helper()
	book := excelize.NewFile()
	style, err := book.NewStyle(&excelize.Style{NumFmt: 22})
	errs := []error{err, book.SetSheetRow("Sheet1", "A1", &[]string{"Bench meter"}), book.SetSheetRow("Sheet1", "A3", &[]string{"Time", "Power (W)"})}
	for i, r := range cleanReadings {
		cell := fmt.Sprint("A", i+4)
		if dates {
			r.time = r.time/86400 + 25569
			errs = append(errs, book.SetCellStyle("Sheet1", cell, cell, style))
		}
		errs = append(errs, book.SetSheetRow("Sheet1", cell, &[]float64{r.time, r.watts}))
	}
	compressed, err := book.WriteToBuffer()
	for _, err := range append(errs, err) {
		if err != nil {
			t.Fatal(err)
		}
	}
	return compressed.String()
}

func formatWithDates(layout string) string {
	text := "time;watts\n"
	for _, r := range cleanReadings {
		text += fmt.Sprintf("%s;%g\n", time.UnixMilli(int64(r.time*1000)).UTC().Format(layout), r.watts)
	}
	return text
}

func TestFormatVariantsReadAlike(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanTable)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanTable) }
	for name, content := range map[string]string{
		"clean":                    cleanTable,
		"gzip":                     compressGzip(cleanTable),
		"byte order mark":          "\ufeff" + cleanTable,
		"UTF-16":                   utf16,
		"CRLF":                     replace("\n", "\r\n"),
		"CR":                       replace("\n", "\r"),
		"no last line end":         strings.TrimSpace(cleanTable),
		"tabs":                     replace(",", "\t"),
		"spaces":                   replace(",", "  "),
		"padding":                  replace(",", " , "),
		"decimal commas":           replace(",", ";", ".", ","),
		"quoted decimal commas":    "time,watts\n1772359205,\"10,0\"\n\"1772359205,5\",\"1210,5\"\n1772359206,\"10,25\"\n",
		"thousands commas":         replace("1210.5", `"1,210.5"`),
		"thousands points":         replace(",", ";", "1210.5", "1.210,5", ".", ","),
		"thousands spaces":         replace(",", ";", "1210.5", "1\u00a0210,5", ".", ","),
		"exponents":                replace("1210.5", "1.2105E+03"),
		"title":                    "Power over time, in watts\nexported 1 March\n\n" + cleanTable,
		"title with the words":     "time watts log\n" + cleanTable,
		"comment header":           "# " + cleanTable,
		"empty rows":               replace("\n", "\n\n , \n"),
		"last separator":           replace("\n", ",\n"),
		"other names":              replace("time,watts", "Timestamp ,Power (W)"),
		"note over two lines":      replace("watts", "watts,note", "10.00", "10,\"door\nopen\""),
		"kilowatts":                "time,Power [kW]\n1772359205,0.01\n1772359205.5,1.2105\n1772359206,0.01025\n",
		"units row":                "time,power\ns,mW\n1772359205,10000\n1772359205.5,1210500\n1772359206,10250\n",
		"milliseconds":             replace("205,", "205000,", "205.5", "205500", "206", "206000"),
		"nanoseconds":              replace("205,", "205000000000,", "205.5", "205500000000", "206", "206000000000"),
		"newest first":             "time,watts\n1772359206,10.25\n1772359205.5,1210.5\n1772359205,10\n",
		"ISO dates":                formatWithDates(time.RFC3339Nano),
		"dates with no zone":       formatWithDates("2006-01-02 15:04:05.0"),
		"dates with an offset":     strings.NewReplacer(" 10:", " 11:", "+0000", "+0100").Replace(formatWithDates("2006-01-02 15:04:05.0-0700")),
		"German dates":             formatWithDates("02.01.2006 15:04:05,0"),
		"month names":              formatWithDates("Jan 2, 2006 3:04:05.0 PM UTC"),
		"date beside time":         "date;" + formatWithDates("2006-01-02;15:04:05.0"),
		"CR CR LF and spaces":      replace(",", " ", "\n", "\r\r\n"),
		"repeated header":          replace("1210.5\n", "1210.5\ntime,watts\n"),
		"units in cells":           replace("10.00", "10 W", "1210.5", "1.2105kW", "10.25", "10250 mW"),
		"German heading":           replace("time", "Zeit"),
		"offset in heading":        strings.NewReplacer(" 10:", " 11:", "time", "time (UTC+1)").Replace(formatWithDates("2006-01-02 15:04:05.0")),
		"compact dates":            formatWithDates("20060102T150405.0Z"),
		"Go's default format":      formatWithDates("2006-01-02 15:04:05.999 -0700 MST"),
		"date with midnight":       "date;" + strings.ReplaceAll(formatWithDates("2006-01-02;15:04:05.0"), "-01;", "-01 00:00:00;"),
		"time on the epoch's date": "date;" + strings.ReplaceAll(formatWithDates("2006-01-02;15:04:05.0"), "-01;", "-01;1899-12-30 "),
		"day number beside time":   "date;" + strings.ReplaceAll(formatWithDates("2006-01-02;15:04:05.0"), "2026-03-01", "46082"),
		"day number and fraction":  "date,time,watts\n46082,0.416724537,10\n46082,0.4167303241,1210.5\n46082,0.4167361111,10.25\n",
		"workbook":                 buildWorkbook(t, false),
		"workbook with dates":      buildWorkbook(t, true),
	} {
		t.Run(name, func(t *testing.T) {
			got, isTruncated, err := readFile(t, content, Format{})
			if err != nil || isTruncated || !slices.Equal(got, cleanReadings) {
				t.Errorf("got %v, cut off %v, error %v", got, isTruncated, err)
			}
		})
	}
}

func TestFormatResolvesAmbiguity(t *testing.T) {
	for _, c := range []struct {
		content, flag string
		format        Format
		expected      reading
	}{
		{"time,watts\n01/03/2026 10:00:05,1\n", "--date-order", Format{DateOrder: "dmy"}, reading{1772359205, 1}},
		{"time,watts\n03/01/2026 11:00:05,1\n", "--date-order", Format{DateOrder: "mdy", Zone: time.FixedZone("", 3600)}, reading{1772359205, 1}},
		{"time;watts\n5;1.250\n6;310\n", "--decimal", Format{Decimal: "comma"}, reading{5, 1250}},
		{"time,watts\n5,\"1,234\"\n", "--decimal", Format{Decimal: "point"}, reading{5, 1234}},
		{"time,watts\n5,\"1,234\"\n", "--decimal", Format{Decimal: "comma"}, reading{5, 1.234}},
	} {
		if _, _, err := readFile(t, c.content, Format{}); err == nil || !strings.Contains(err.Error(), c.flag) {
			t.Errorf("%q without the flag: %v", c.content, err)
		}
		if got, _, err := readFile(t, c.content, c.format); err != nil || got[0] != c.expected {
			t.Errorf("%q with %+v: %v, %v", c.content, c.format, got, err)
		}
	}
}

func TestThreeDecimalsAreNotReadAsThousands(t *testing.T) {
	if got, _, err := readFile(t, "time;watts\n1772359205.5;185,821\n", Format{}); err != nil || got[0].watts != 185.821 {
		t.Errorf("with semicolons: %v, %v", got, err)
	}
	if got, _, err := readFile(t, "time\twatts\n1772359205.5\t185,821\n", Format{}); err == nil {
		t.Errorf("with tabs it is ambiguous, but was read as %v", got)
	}
}

func TestBadTablesNameFileLineAndCause(t *testing.T) {
	for name, c := range map[string]struct{ content, expected string }{
		"empty":          {"\n", "power.csv: the file is empty"},
		"no header":      {"1,2\n", "no header with time and watts"},
		"NaN":            {"time,watts\n1,2\n2,NaN\n", `power.csv line 3: "NaN" in column "watts" is not a finite number`},
		"word":           {"time,watts\nTotal,2\n", `line 2: "Total" in column "time" is not a time`},
		"step back":      {"time,watts\n1,2\n3,2\n2,2\n", "line 4: \"2\" in column \"time\" steps back in time by 1 s"},
		"back then on":   {"time,watts\n3,2\n2,2\n4,2\n", "line 3: \"2\" in column \"time\" steps back"},
		"too many cells": {"time,watts\n1,2,5\n", "line 2: the row has 3 cells"},
		"energy":         {"time,power (kWh)\n1,2\n", "measures energy, not power"},
		"two powers":     {"time,power (L1),power (L2)\n1,2,3\n", "could both be watts"},
		"open quote":     {"time,watts,note\n1,2,\"oops\n2,3,\n", "line 2: a quote is opened and never closed"},
		"zone name":      {"time,watts\n2026-03-01 10:00:05 CET,1\n", "name its zone with --timezone"},
		"long line":      {"time,watts\n1,2\n" + strings.Repeat("9", MaxLineBytes+1), "line 3: the line is longer than the limit"},
		"columns":        {"time,watts" + strings.Repeat(",x", MaxColumns) + "\n", "over the limit of 4096"},
		"gzip bomb":      {compressGzip("time,watts\n" + strings.Repeat(strings.Repeat(" ", 1<<16)+"\n", 1100)), "decompresses to over 200 times"},
		"empty rows":     {"time,watts\n" + strings.Repeat("\n", MaxEmptyRows+9), "consecutive empty rows"},
		"not a workbook": {"PK\x03\x04 and no more", ".xlsx workbook"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := readFile(t, c.content, Format{}); err == nil || !strings.Contains(err.Error(), c.expected) {
				t.Errorf("got %v, expected %q", err, c.expected)
			}
		})
	}
}

func TestTruncationYieldsOnlyCompleteRows(t *testing.T) {
	text := "time,watts\n"
	var expected []reading
	for i := range 40 {
		expected = append(expected, reading{float64(1000 + i), 100.125 + float64(i)})
		text += fmt.Sprintf("%g,%g\n", expected[i].time, expected[i].watts)
	}
	for _, whole := range []string{text, compressGzip(text)} {
		for cut := len(whole) * 2 / 3; cut < len(whole); cut++ {
			got, isTruncated, err := readFile(t, whole[:cut], Format{})
			if err != nil || !slices.Equal(got, expected[:len(got)]) {
				t.Fatalf("cut at %d: %v, %v", cut, got, err)
			}
			if atRowEnd := whole == text && (whole[cut-1] == '\n' || whole[cut] == '\n'); isTruncated == atRowEnd {
				t.Fatalf("cut at %d: cut off is %v", cut, isTruncated)
			}
		}
	}
}

func TestNumbersReadExactlyAsStrconvDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strconv.FormatFloat(rapid.Float64Range(-1e12, 1e12).Draw(t, "value"), 'f', rapid.IntRange(-1, 20).Draw(t, "decimals"), 64)
		expected, _ := strconv.ParseFloat(text, 64)
		rows, err := NewReader("test", strings.NewReader("time,watts\n1,"+text+"\n"), powerOptions(Format{}))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readPower(rows); err != nil || got[0].watts != expected {
			t.Fatalf("%s read as %v, %v", text, got, err)
		}
	})
}

func FuzzRowsAreFiniteAndInOrder(f *testing.F) {
	f.Add(cleanTable)
	f.Add(formatWithDates("02/01/2006 15:04:05"))
	f.Add("time;power\n(s);kW\n3;\"1.234,5\"\n2;1\r1;2")
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := NewReader("fuzz", strings.NewReader(text), powerOptions(Format{}))
		if err != nil {
			return
		}
		got, _ := readPower(rows)
		for i, r := range got {
			if math.IsNaN(r.time) || math.IsNaN(r.watts) || i > 0 && r.time < got[i-1].time {
				t.Fatalf("row %d of %v", i, got)
			}
		}
	})
}
