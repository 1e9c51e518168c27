package bus

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func generateSample(t *rapid.T) recording.Sample {
	number := rapid.OneOf(rapid.Float64Range(-1e3, 1e3), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), 1e13, 0}))
	sample := recording.Sample{
		Time:   1.8e9 + float64(rapid.IntRange(0, 40).Draw(t, "time"))/3,
		Source: recording.Source(rapid.IntRange(0, 3).Draw(t, "source")),
		State:  rapid.SampledFrom([]recording.State{0, 0, 0, recording.Running, recording.Paused}).Draw(t, "state"),
	}
	switch sample.Source {
	case recording.Meter:
		sample.Watts = number.Draw(t, "watts")
	case recording.Host:
		sample.Report = recording.EmptyReport()
		sample.Report.Line, sample.Report.Bed = rapid.IntRange(-1, 2).Draw(t, "line"), number.Draw(t, "bed")
		if rapid.Bool().Draw(t, "has claims") {
			claims := recording.NewClaims()
			claims.BedDuty, claims.Filament = rapid.Float64Range(0, 1).Draw(t, "duty"), rapid.Float64Range(-5, 1e6).Draw(t, "filament")
			claims.Excluded = rapid.SliceOfN(rapid.SampledFrom([]string{"cube", " a;b,\"c\"\n", "Würfel 100%"}), 0, 2).Draw(t, "excluded")
			sample.Report.Claims = claims
		}
	case recording.Arm:
		if values := rapid.SliceOfN(number, 0, 3).Draw(t, "values"); len(values) > 0 {
			sample.Values = values
		}
	}
	return sample
}

func encodeSamples(samples []recording.Sample) (encoded Samples) {
	for i := range samples {
		encoded = encoded.Append(&samples[i])
	}
	return encoded
}

func maybeCompress(t *rapid.T, data []byte) []byte {
	if rapid.Bool().Draw(t, "is compressed") {
		return compressBatch(data)
	}
	return data
}

func TestBatchRoundTripsExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := Batch{Number: rapid.Uint64().Draw(t, "number"), Run: NewRunID(), Released: time.UnixMicro(1.8e15), Samples: encodeSamples(rapid.SliceOf(rapid.Custom(generateSample)).Draw(t, "samples"))}
		got, err := DecodeBatch(maybeCompress(t, sent.Encode()))
		var again Samples
		for sample := range got.Samples.All {
			again = again.Append(sample)
		}
		if err != nil || got.Number != sent.Number || got.Run != sent.Run || !got.Released.Equal(sent.Released) || !bytes.Equal(again, sent.Samples) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestDamagedBatchNeverPanics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := Batch{Run: "run", Samples: encodeSamples(rapid.SliceOfN(rapid.Custom(generateSample), 1, 5).Draw(t, "samples"))}
		data := maybeCompress(t, batch.Encode())
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if got, err := DecodeBatch(data[:rapid.IntRange(0, len(data)).Draw(t, "length")]); err == nil {
			filter := SampleFilter{Header: domain.RunHeader{Kind: recording.Robot, Layout: recording.Layout{Joints: 2}}}
			for sample := range got.Samples.All {
				filter.Admit(sample)
			}
		}
	})
}

func TestInvalidRunHeaderIsRefused(t *testing.T) {
	printer := domain.RunHeader{Kind: recording.Printer}
	for name, batch := range map[string]Batch{
		"run as a path":  {Run: "../run", Begin: &printer},
		"hash as a path": {Run: "run", Begin: &domain.RunHeader{Kind: recording.Printer, Job: domain.JobRef{Hash: "../key"}}},
		"no kind":        {Run: "run", Begin: &domain.RunHeader{}},
		"no values":      {Run: "run", Begin: &domain.RunHeader{Kind: recording.Robot}},
		"negative width": {Run: "run", Begin: &domain.RunHeader{Kind: recording.Robot, Layout: recording.Layout{Joints: -1, Inputs: 3}}},
	} {
		if _, err := DecodeBatch(batch.Encode()); err == nil {
			t.Errorf("%s: it was taken", name)
		}
	}
}

// A live verdict equals that of a check only if this holds.
func TestFilteredSamplesRoundTripThroughRecording(t *testing.T) {
	directory := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		filter := SampleFilter{Header: rapid.SampledFrom([]domain.RunHeader{
			{Kind: recording.Printer}, {Kind: recording.Printer, MeterOnly: true},
			{Kind: recording.Robot, Layout: recording.Layout{Joints: 1, Inputs: 1}},
		}).Draw(t, "begin")}
		header, _ := filter.Header.Header(nil)
		run := recording.Run{Header: header}
		// The reader refuses a meter and a host whose times do not overlap.
		opening := []recording.Sample{{Time: 1.8e9, Source: recording.Meter}, {Time: 1.8e9, Source: recording.Host}}
		for _, sample := range append(opening, rapid.SliceOfN(rapid.Custom(generateSample), 0, 60).Draw(t, "samples")...) {
			if filter.Admit(&sample) {
				run.Samples = append(run.Samples, sample)
			}
		}
		measured := func(samples []recording.Sample) Samples {
			return encodeSamples(slices.DeleteFunc(slices.Clone(samples), func(s recording.Sample) bool { return s.Source == recording.Tick }))
		}
		if len(measured(run.Samples)) == 0 {
			return
		}
		path := directory + "/" + NewRunID()
		if err := fileio.Write(path, run); err != nil {
			t.Fatal(err)
		}
		readBatches, err := fileio.Load(path, fileio.Options{})
		if err != nil || !bytes.Equal(measured(readBatches.Samples), measured(run.Samples)) || readBatches.Samples[len(readBatches.Samples)-1].Time != filter.Time {
			t.Fatalf("wrote %v\nread %v, %v", run.Samples, readBatches.Samples, err)
		}
	})
}

func TestNumbersRiseWhenTheClockStepsBack(t *testing.T) {
	now := time.Now()
	before := FirstNumber(now, 0) + 1_000_000
	if after := FirstNumber(now.Add(-time.Hour), before); after <= before {
		t.Errorf("%d follows %d", after, before)
	}
}
