package bus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strings"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// Samples holds encoded samples end to end, so two lists join by appending. Each is one byte each of
// source, state and value count, and then the time and the values as little-endian float64s.
//
// A host's sample with claims has reportWithClaimsWidth values. They are followed by the length in
// bytes of its excluded objects' names (uint32), and by those names, each terminated by nameTerminator.
type Samples []byte

const (
	samplePrefixBytes     = 3
	valueBytes            = 8
	nameLengthBytes       = 4
	reportWidth           = 5
	reportWithClaimsWidth = 12
	nameTerminator        = "\x00"
)

// Append adds a sample.
func (s Samples) Append(sample *recording.Sample) Samples {
	var values []float64
	r := &sample.Report
	switch c := r.Claims; {
	case sample.Source == recording.Meter:
		values = []float64{sample.Watts}
	case sample.Source == recording.Arm:
		values = sample.Values
	case sample.Source == recording.Host && c == nil:
		values = []float64{float64(r.Line), r.Nozzle, r.NozzleTarget, r.Bed, r.BedTarget}
	case sample.Source == recording.Host:
		values = []float64{
			float64(r.Line), r.Nozzle, r.NozzleTarget, r.Bed, r.BedTarget,
			c.NozzleDuty, c.BedDuty, c.Fan, c.SpeedFactor, c.FlowFactor, c.ZOffset, c.Filament,
		}
	}
	s = append(s, byte(sample.Source), byte(sample.State), byte(len(values)))
	s = binary.LittleEndian.AppendUint64(s, math.Float64bits(sample.Time))
	for _, value := range values {
		s = binary.LittleEndian.AppendUint64(s, math.Float64bits(value))
	}
	if sample.Source != recording.Host || r.Claims == nil {
		return s
	}
	var names []byte
	for _, name := range r.Claims.Excluded {
		names = append(append(names, strings.ReplaceAll(name, nameTerminator, "")...), nameTerminator...)
	}
	return append(binary.LittleEndian.AppendUint32(s, uint32(len(names))), names...)
}

// cutFirst splits the first sample into its time and values, its names, and the samples after it.
// It reports false if that sample is truncated or malformed.
func (s Samples) cutFirst() (values, names []byte, rest Samples, ok bool) {
	if len(s) < samplePrefixBytes {
		return nil, nil, s, false
	}
	source, count := recording.Source(s[0]), int(s[2])
	hasClaims := source == recording.Host && count == reportWithClaimsWidth
	end := samplePrefixBytes + valueBytes*(1+count)
	widths := [...]int{recording.Meter: 1, recording.Host: reportWidth}
	if len(s) < end || source > recording.Arm || recording.State(s[1]) > recording.Altered || (source != recording.Arm && count != widths[source] && !hasClaims) {
		return nil, nil, s, false
	}
	if values, rest = s[samplePrefixBytes:end], s[end:]; !hasClaims {
		return values, nil, rest, true
	}
	if len(rest) < nameLengthBytes || uint64(binary.LittleEndian.Uint32(rest)) > uint64(len(rest)-nameLengthBytes) {
		return nil, nil, s, false
	}
	end = nameLengthBytes + int(binary.LittleEndian.Uint32(rest))
	return values, rest[nameLengthBytes:end], rest[end:], true
}

func (s Samples) validate() error {
	if len(s.ValidPrefix()) < len(s) {
		return errors.New("a sample is malformed")
	}
	return nil
}

// ValidPrefix returns the samples before the first that is truncated or malformed.
func (s Samples) ValidPrefix() Samples {
	rest := s
	for ok := true; ok; {
		_, _, rest, ok = rest.cutFirst()
	}
	return s[:len(s)-len(rest)]
}

// All yields the samples. Each is valid until the next.
func (s Samples) All(yield func(*recording.Sample) bool) {
	var sample recording.Sample
	var numbers []float64
	for {
		values, names, rest, ok := s.cutFirst()
		if !ok {
			return
		}
		for numbers = numbers[:0]; len(values) > 0; values = values[valueBytes:] {
			numbers = append(numbers, math.Float64frombits(binary.LittleEndian.Uint64(values)))
		}
		sample = recording.Sample{Source: recording.Source(s[0]), State: recording.State(s[1]), Time: numbers[0]}
		switch n := numbers[1:]; {
		case sample.Source == recording.Meter:
			sample.Watts = n[0]
		case sample.Source == recording.Host:
			sample.Report = recording.Report{Line: int(n[0]), Nozzle: n[1], NozzleTarget: n[2], Bed: n[3], BedTarget: n[4], Claims: decodeClaims(n[reportWidth:], names)}
		case len(n) > 0:
			sample.Values = n
		}
		if s = rest; !yield(&sample) {
			return
		}
	}
}

func decodeClaims(n []float64, names []byte) *recording.Claims {
	if len(n) == 0 {
		return nil
	}
	claims := &recording.Claims{NozzleDuty: n[0], BedDuty: n[1], Fan: n[2], SpeedFactor: n[3], FlowFactor: n[4], ZOffset: n[5], Filament: n[6]}
	for name := range bytes.SplitSeq(names, []byte(nameTerminator)) {
		// A recording cannot hold an empty name either.
		if len(name) > 0 {
			claims.Excluded = append(claims.Excluded, string(name))
		}
	}
	return claims
}

// SampleFilter admits just those samples of a run that its recording would give back, in that order. The
// worker and the hub both apply it, so what is watched is what is stored.
type SampleFilter struct {
	Header domain.RunHeader
	// Time and Source are those of the last sample admitted.
	Time   float64
	Source recording.Source
}

// Admit reports whether the sample may come next, and if so moves on to it.
func (g *SampleFilter) Admit(sample *recording.Sample) bool {
	if !g.Header.Fits(sample) || sample.Time < g.Time || (sample.Time == g.Time && sample.Source < g.Source) {
		return false
	}
	g.Time, g.Source = sample.Time, sample.Source
	return true
}
