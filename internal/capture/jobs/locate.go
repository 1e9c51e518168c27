package jobs

import (
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
)

// Locator turns a host's byte offsets, percentages and layers into lines of the trusted job.
type Locator struct {
	// read is the text that the host counts in: its own copy if that is known.
	read *gcode.Job
	// If that differs from the trusted job, their commands are paired in order, by these lines.
	hostLines, trustedLines []int32
	// stealth is read when the first percentage arrives.
	stealth *stealthProgress
}

// NewLocator prepares for one print. The host's copy may be nil.
func NewLocator(trusted, hostCopy *gcode.Job) (*Locator, error) {
	if hostCopy == nil || hostCopy.SHA256() == trusted.SHA256() {
		return &Locator{read: trusted}, nil
	}
	expected, err := readSteps(trusted)
	if err != nil {
		return nil, err
	}
	got, err := readSteps(hostCopy)
	return &Locator{read: hostCopy, hostLines: got.lines, trustedLines: expected.lines}, err
}

// Line returns the line that a reading has reached, or 0 if it gives no progress.
func (l *Locator) Line(reading device.Printer) int {
	line := l.lineRead(reading)
	if l.trustedLines == nil {
		return line
	}
	done, _ := slices.BinarySearch(l.hostLines, int32(line+1))
	if done = min(done, len(l.trustedLines)); done == 0 {
		return 0
	}
	return int(l.trustedLines[done-1])
}

// NewLineMapper returns the inverse of a Locator's pairing: a function from a line of the trusted job to
// the line of the host's copy. It returns 0 where the copy may have gone past the trusted job's end.
func NewLineMapper(trusted, hostCopy *gcode.Job) (func(int) int, error) {
	l, err := NewLocator(trusted, hostCopy)
	return func(line int) int {
		if l.trustedLines == nil {
			return line
		}
		done, _ := slices.BinarySearch(l.trustedLines, int32(line+1))
		if done == 0 || done > len(l.hostLines) || done == len(l.trustedLines) && done < len(l.hostLines) {
			return 0
		}
		return int(l.hostLines[done-1])
	}, err
}

func (l *Locator) lineRead(reading device.Printer) int {
	switch bytes := l.read.Info().Bytes; {
	case reading.Offset > 0 && reading.Size > 0 && reading.Size != bytes:
		// The host's file differs and could not be fetched, so only the fraction is comparable.
		return l.read.LineAtOffset(int64(min(float64(reading.Offset)/float64(reading.Size), 1) * float64(bytes)))
	case reading.Offset > 0:
		return l.read.LineAtOffset(reading.Offset)
	case math.IsNaN(reading.Percent) || reading.Percent <= 0:
		return l.read.LineAtLayer(reading.Layer)
	}
	if l.stealth == nil {
		l.stealth = readStealthProgress(l.read)
	}
	// Each is a point that has been passed, so the later one is nearer.
	return max(l.stealth.selectLine(l.read.LineAtPercent(reading.Percent), reading), l.read.LineAtLayer(reading.Layer))
}
