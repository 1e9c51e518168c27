package api

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// Samples is the body of a push.
type Samples struct {
	Samples []Sample `json:"samples"`
}

// Sample is one row of a recording. A row with watts and a host's fields gives two samples.
type Sample struct {
	Time         float64         `json:"time" doc:"Unix seconds"`
	Watts        *float64        `json:"watts,omitempty"`
	State        Claim[string]   `json:"state,omitzero" doc:"What the machine announces: running, paused, stopped, finished or manual"`
	Line         Claim[int32]    `json:"line,omitzero" doc:"The line of the job last acknowledged, or of the robot's program, from 1"`
	Nozzle       Claim[float64]  `json:"nozzle,omitzero"`
	NozzleTarget Claim[float64]  `json:"nozzle_target,omitzero"`
	Bed          Claim[float64]  `json:"bed,omitzero"`
	BedTarget    Claim[float64]  `json:"bed_target,omitzero"`
	NozzleDuty   Claim[float64]  `json:"nozzle_duty,omitzero" doc:"0 to 1"`
	BedDuty      Claim[float64]  `json:"bed_duty,omitzero" doc:"0 to 1"`
	Fan          Claim[float64]  `json:"fan,omitzero" doc:"The part fan, 0 to 1"`
	SpeedFactor  Claim[float64]  `json:"speed_factor,omitzero" doc:"M220; 1 is 100 %"`
	FlowFactor   Claim[float64]  `json:"flow_factor,omitzero" doc:"M221; 1 is 100 %"`
	ZOffset      Claim[float64]  `json:"z_offset,omitzero" doc:"mm"`
	Filament     Claim[float64]  `json:"filament,omitzero" doc:"Net mm fed since the print started"`
	Excluded     Claim[[]string] `json:"excluded,omitzero" doc:"Names of the excluded objects"`
	Values       Values          `json:"values,omitzero" doc:"A robot's joints, position, inputs and channels, as its run's layout says. An input or channel may be null"`
	Override     Claim[float64]  `json:"override,omitzero" doc:"A robot's speed override in percent, if the layout has it"`
	Part         Claim[string]   `json:"part,omitzero" doc:"The ID of the robot's part, if the layout has it"`
}

// Claim is an optional value that a machine reports. One of the wrong type does not fail the
// request, since the measurements beside it would be lost.
type Claim[T any] struct {
	value       *T
	isMalformed bool
}

// NewClaim returns a claim of a value.
func NewClaim[T any](value T) Claim[T] { return Claim[T]{value: &value} }

// Schema documents a claim as its value.
func (Claim[T]) Schema(registry huma.Registry) *huma.Schema {
	return huma.SchemaFromType(registry, reflect.TypeFor[T]())
}

// MarshalJSONTo encodes the value.
func (c Claim[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, c.value)
}

// UnmarshalJSONFrom fails only on invalid JSON syntax.
func (c *Claim[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	data, err := decoder.ReadValue()
	if err == nil && json.Unmarshal(data, &c.value) != nil {
		*c = Claim[T]{isMalformed: true}
	}
	return err
}

// Values is a robot's row, in which JSON's null is NaN.
type Values []float64

// Schema documents the values as numbers.
func (Values) Schema(registry huma.Registry) *huma.Schema {
	return huma.SchemaFromType(registry, reflect.TypeFor[[]*float64]())
}

// MarshalJSONTo is the inverse of UnmarshalJSONFrom.
func (v Values) MarshalJSONTo(encoder *jsontext.Encoder) error {
	numbers := make([]*float64, len(v))
	for i := range v {
		if !math.IsNaN(v[i]) {
			numbers[i] = &v[i]
		}
	}
	return json.MarshalEncode(encoder, numbers)
}

// UnmarshalJSONFrom reuses the capacity of v. Reflection on each number would take longer than its check.
func (v *Values) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*v = (*v)[:0]
	return readArray(decoder, func() error {
		token, err := decoder.ReadToken()
		value := math.NaN()
		if kind := token.Kind(); kind == jsontext.KindNumber {
			value, err = token.Float()
		} else if kind != jsontext.KindNull && err == nil {
			err = errors.New("expected a number or null")
		}
		*v = append(*v, value)
		return err
	})
}

// readArray calls readElement for each element of the next value, which is an array or null.
func readArray(decoder *jsontext.Decoder, readElement func() error) error {
	start, err := decoder.ReadToken()
	if err != nil || start.Kind() == jsontext.KindNull {
		return err
	}
	if start.Kind() != jsontext.KindBeginArray {
		return errors.New("expected an array")
	}
	for decoder.PeekKind() != jsontext.KindEndArray {
		if err := readElement(); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}

// sampleDecoder converts the rows of one push, as they are parsed.
type sampleDecoder struct {
	header   domain.RunHeader
	hasList  bool
	rowCount int
	// rowErr describes a row that is valid JSON, and not a valid sample.
	rowErr       error
	samples      []recording.Sample
	time         float64
	droppedCount int
	// notice describes the first claim that was dropped.
	notice recording.Notice
}

// readClaim returns a claim's value, or fallback if it is absent, malformed or not valid.
func (d *sampleDecoder) readClaim[T any](key string, claim Claim[T], fallback T, isValid func(T) bool) T {
	if claim.value != nil && isValid(*claim.value) {
		return *claim.value
	}
	if claim.value != nil || claim.isMalformed {
		if d.droppedCount++; d.droppedCount == 1 {
			d.notice = recording.Notice{Time: d.time, Kind: "malformed", Message: fmt.Sprintf("A pushed sample has an invalid %s. It was dropped, as are any more like it.", key)}
		}
	}
	return fallback
}

// maxClaim is the largest magnitude that a recording holds.
const maxClaim = recording.MaxValue

func (d *sampleDecoder) readNumber(key string, claim Claim[float64], minValue, maxValue float64) float64 {
	return d.readClaim(key, claim, math.NaN(), func(value float64) bool { return value >= minValue && value <= maxValue })
}

// decode parses a push's body, which has the form of Samples.
func (d *sampleDecoder) decode(data []byte) error {
	d.samples = make([]recording.Sample, 0, bytes.Count(data, []byte(`"time"`)))
	if scanPlainRows(data, d.addPlainRow) {
		return nil
	}
	*d = sampleDecoder{header: d.header, samples: d.samples[:0]}
	body := struct {
		Samples *sampleDecoder `json:"samples"`
	}{d}
	if err := json.Unmarshal(data, &body, json.RejectUnknownMembers(true)); err != nil {
		return domain.Invalid("%w", cmp.Or(d.rowErr, err))
	}
	if !d.hasList {
		return domain.Invalid("the body has no list of samples")
	}
	return nil
}

// UnmarshalJSONFrom reads the list of rows.
func (d *sampleDecoder) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	d.hasList = true
	var row Sample
	return readArray(decoder, func() error {
		row = Sample{Values: row.Values[:0]}
		if err := json.UnmarshalDecode(decoder, &row); err != nil {
			return err
		}
		d.rowErr = d.addRow(&row)
		return d.rowErr
	})
}

// addPlainRow is addRow for a row that has only a time and values. It reports whether that fits the run.
func (d *sampleDecoder) addPlainRow(row *Sample) bool {
	d.samples = append(d.samples, recording.Sample{Time: row.Time, Source: recording.Arm, Values: d.readValues(row, 0)})
	return d.header.Fits(&d.samples[len(d.samples)-1])
}

// addRow appends a row's samples, and returns an error if they do not fit the run.
func (d *sampleDecoder) addRow(row *Sample) error {
	start := len(d.samples)
	d.rowCount++
	if err := d.appendRow(row); err != nil {
		return fmt.Errorf("sample %d: %w", d.rowCount, err)
	}
	for i := start; i < len(d.samples); i++ {
		if !d.header.Fits(&d.samples[i]) {
			return fmt.Errorf("sample %d does not fit this run: check its time (Unix seconds), its fields and how many values it has", d.rowCount)
		}
	}
	return nil
}

// appendRow appends a row's samples. A row with only a time is a tick.
func (d *sampleDecoder) appendRow(row *Sample) error {
	start, isRobot := len(d.samples), d.header.Kind == recording.Robot
	d.time = row.Time
	var state recording.State
	var stateErr error
	d.readClaim("state", row.State, "", func(name string) bool {
		state, stateErr = recording.ParseState(name)
		return stateErr == nil
	})
	if stateErr != nil && (isRobot || d.header.MeterOnly) {
		return stateErr
	}
	if row.Watts != nil {
		d.samples = append(d.samples, recording.Sample{Time: row.Time, Source: recording.Meter, Watts: *row.Watts})
	}
	report, isAnnounced := d.readReport(row), state != recording.Unannounced
	if len(row.Values) > 0 || (isAnnounced && isRobot) {
		d.samples = append(d.samples, recording.Sample{Time: row.Time, Source: recording.Arm, State: state, Values: d.readValues(row, report.Line)})
		report.Line = 0
	}
	if !report.Empty() || (isAnnounced && !isRobot) {
		d.samples = append(d.samples, recording.Sample{Time: row.Time, Source: recording.Host, State: state, Report: report})
	}
	if len(d.samples) == start {
		d.samples = append(d.samples, recording.Sample{Time: row.Time})
	}
	return nil
}

func (d *sampleDecoder) readReport(row *Sample) recording.Report {
	report := recording.Report{
		Line:   int(d.readClaim("line", row.Line, 0, func(line int32) bool { return line >= 0 })),
		Nozzle: d.readNumber("nozzle", row.Nozzle, -maxClaim, maxClaim), NozzleTarget: d.readNumber("nozzle_target", row.NozzleTarget, -maxClaim, maxClaim),
		Bed: d.readNumber("bed", row.Bed, -maxClaim, maxClaim), BedTarget: d.readNumber("bed_target", row.BedTarget, -maxClaim, maxClaim),
	}
	claims := recording.Claims{
		NozzleDuty: d.readNumber("nozzle_duty", row.NozzleDuty, 0, 1), BedDuty: d.readNumber("bed_duty", row.BedDuty, 0, 1), Fan: d.readNumber("fan", row.Fan, 0, 1),
		SpeedFactor: d.readNumber("speed_factor", row.SpeedFactor, 0, maxClaim), FlowFactor: d.readNumber("flow_factor", row.FlowFactor, 0, maxClaim),
		ZOffset: d.readNumber("z_offset", row.ZOffset, -maxClaim, maxClaim), Filament: d.readNumber("filament", row.Filament, -maxClaim, maxClaim),
		Excluded: d.readClaim("excluded", row.Excluded, nil, func(names []string) bool { return !slices.Contains(names, "") }),
	}
	if !claims.Empty() {
		report.Claims = new(claims)
	}
	return report
}

// readValues returns a robot's values followed by the tags that the layout has.
func (d *sampleDecoder) readValues(row *Sample, line int) []float64 {
	if len(row.Values) == 0 {
		return nil
	}
	layout := d.header.Layout
	tagWidth := layout.Width() - layout.PoseWidth() - layout.Inputs - len(layout.Channels)
	values := make([]float64, len(row.Values)+tagWidth)
	copy(values, row.Values)
	if tagWidth > 0 && len(values) == layout.Width() {
		part := d.readClaim("part", row.Part, "", func(string) bool { return true })
		layout.SetTags(values, recording.Tags{Override: d.readNumber("override", row.Override, 0, maxClaim), Line: line, Part: part})
	}
	return values
}
