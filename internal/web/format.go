package web

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const dateTimeLayout = "2 Jan 2006, 15:04"

// formatSentence capitalizes and terminates text. A leading URL, file name, key or "tellwatt" keeps its case.
func formatSentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if first != "tellwatt" && !strings.ContainsAny(first, ":._") {
		text = capitalize(text)
	}
	return strings.TrimSuffix(text, ".") + "."
}

// formatLabel turns a word such as "false_alarm" into "False alarm".
func formatLabel[Word ~string](text Word) string {
	return capitalize(strings.ReplaceAll(string(text), "_", " "))
}

func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// joinWithDots joins the parts that are not empty.
func joinWithDots(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, " · ")
}

func formatCount(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// formatPercent rounds down, so that 100 % means all.
func formatPercent(fraction float64) string { return fmt.Sprintf("%d %%", int(fraction*100+1e-6)) }

// formatQuantity gives about three significant digits, with a stable width as value fluctuates.
func formatQuantity(value float64, unit string) string {
	decimals := 0
	if size := math.Abs(value); size != 0 {
		decimals = min(max(2-int(math.Floor(math.Log10(size))), 0), 3)
	}
	return strings.TrimSpace(strconv.FormatFloat(value, 'f', decimals, 64) + " " + unit)
}

// formatOptional returns "" for 0, which selects the default.
func formatOptional(value float64) string {
	if value == 0 {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

func formatBytes(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

func formatDuration(d time.Duration) string {
	switch seconds := int64(max(d, 0).Round(time.Second).Seconds()); {
	case seconds < 90:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 90*60:
		return fmt.Sprintf("%d min", (seconds+30)/60)
	default:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	}
}

func durationFromSeconds(value float64) time.Duration {
	return time.Duration(value * float64(time.Second))
}

func timeFromUnix(value float64) time.Time { return time.UnixMilli(int64(value * 1000)) }

// formatTimestamp formats timestamp in the server's time zone, as the plots and reports do.
func formatTimestamp(timestamp, now time.Time) string {
	timestamp, now = timestamp.Local(), now.Local()
	switch {
	case timestamp.Year() != now.Year():
		return timestamp.Format(dateTimeLayout)
	case timestamp.YearDay() != now.YearDay():
		return timestamp.Format("2 Jan, 15:04")
	}
	return timestamp.Format("Today, 15:04")
}

// shortHash returns a prefix of hash that is unique in practice.
func shortHash(hash string) string { return hash[:min(len(hash), 10)] }
