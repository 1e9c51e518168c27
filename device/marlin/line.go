package marlin

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/tellwatt/tellwatt/device"
)

// lineSplitter gathers bytes into lines, which end at either CR or LF. It drops one too long to be real.
type lineSplitter struct{ line []byte }

const maxLineBytes = 1024

func (s *lineSplitter) split(data []byte, handle func(line string)) {
	for _, b := range data {
		if b != '\n' && b != '\r' {
			if len(s.line) <= maxLineBytes {
				s.line = append(s.line, b)
			}
			continue
		}
		if len(s.line) > 0 && len(s.line) <= maxLineBytes {
			handle(string(s.line))
		}
		s.line = s.line[:0]
	}
}

// command is a line from the host.
type command struct {
	// text is without number, checksum and comment. It is empty if the line is not text.
	text     string
	number   int
	numbered bool
	// isCorrupt is set if the line has a number but not the right checksum, so the printer will refuse it.
	isCorrupt bool
}

// parseCommand returns false for a line that the printer will not acknowledge.
func parseCommand(line string) (command, bool) {
	line, _, _ = strings.Cut(line, ";")
	if line == "" {
		return command{}, false
	}
	var c command
	line = strings.TrimLeft(line, " ")
	if number, rest, ok := cutNumber(line, "N"); ok {
		star := strings.LastIndexByte(line, '*')
		reported, _, hasChecksum := cutNumber(line[max(star, 0):], "*")
		c.number, c.numbered, c.isCorrupt = number, true, !hasChecksum || reported != checksum(line[:star])
		if hasChecksum {
			rest = line[len(line)-len(rest) : star]
		}
		line = rest
	}
	if line = strings.TrimSpace(line); utf8.ValidString(line) && !strings.ContainsFunc(line, isBinary) {
		c.text = line
	}
	return c, true
}

func isBinary(r rune) bool { return unicode.IsControl(r) && r != '\t' }

// code returns the command's letter and number, as in M110.
func (c command) code() string {
	if c.text == "" {
		return ""
	}
	rest := strings.TrimLeft(c.text[1:], "0123456789")
	return strings.ToUpper(c.text[:len(c.text)-len(rest)])
}

// isWork reports whether a command is more than the polling that goes on during a pause.
func (c command) isWork() bool {
	return !slices.Contains([]string{"M27", "M73", "M105", "M114", "M117"}, c.code())
}

func checksum(text string) (sum int) {
	for _, b := range []byte(text) {
		sum ^= int(b)
	}
	return sum
}

// cutNumber reads the integer that follows a prefix.
func cutNumber(text, prefix string) (number int, rest string, ok bool) {
	text, ok = strings.CutPrefix(text, prefix)
	rest = strings.TrimLeft(strings.TrimPrefix(text, "-"), "0123456789")
	number, err := strconv.Atoi(text[:len(text)-len(rest)])
	return number, rest, ok && err == nil
}

// parseResendNumber reads "Resend: 7", "Resend:7", "rs 7" and "rs N7".
func parseResendNumber(line string) (int, bool) {
	line = strings.ToLower(line)
	if !strings.HasPrefix(line, "resend") && !strings.HasPrefix(line, "rs ") {
		return 0, false
	}
	number, _, ok := cutNumber(strings.TrimLeft(line, "resnd: "), "")
	return number, ok
}

var heaterPattern = sync.OnceValue(func() *regexp.Regexp {
	const degrees = `(-?\d{1,4}(?:\.\d+)?)`
	return regexp.MustCompile(`^(T0?|B):` + degrees + `(?:/` + degrees + `)?$`)
})

// parseTemperatures reads a report such as "T:209.80 /210.00 B:60.10 /60.00 @:54", without its ok.
// T is the hotend in use, and stands before T0.
func parseTemperatures(line string) (reading device.Printer, found bool) {
	reading = device.NewPrinter()
	if !strings.HasPrefix(line, "T:") && !strings.HasPrefix(line, "T0:") && !strings.HasPrefix(line, "B:") {
		return reading, false
	}
	joined := strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(line, " /", "/"), "/ ", "/"), ": ", ":")
	for word := range strings.FieldsSeq(joined) {
		match := heaterPattern().FindStringSubmatch(word)
		if match == nil {
			continue
		}
		actual, target := &reading.Nozzle, &reading.NozzleTarget
		if match[1] == "B" {
			actual, target = &reading.Bed, &reading.BedTarget
		}
		if math.IsNaN(*actual) {
			*actual, *target, found = numberOrNaN(match[2]), numberOrNaN(match[3]), true
		}
	}
	return reading, found
}

func numberOrNaN(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return number
}
