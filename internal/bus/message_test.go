package bus

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// The files in testdata/release-1 were captured from the first release. Never regenerate them.
func readGolden(name string) []byte { return testenv.Must(os.ReadFile("testdata/release-1/" + name)) }

func roundTrip[Body any](data []byte) []byte {
	return testenv.Must(MarshalMessage(testenv.Must(UnmarshalMessage[Body](data))))
}

func roundTripList[Body any](data []byte) []byte {
	return testenv.Must(marshalList(testenv.Must(unmarshalList[Body](data))))
}

func TestReleasedMessagesRoundTrip(t *testing.T) {
	canonicalize := func(data []byte) string {
		value := jsontext.Value(regexp.MustCompile(`"version":\d+,`).ReplaceAll(data, nil))
		testenv.Check(t, value.Canonicalize())
		return string(value)
	}
	for name, convert := range map[string]func([]byte) []byte{
		"orders.json": roundTrip[CollectorAssignments], "assignment.json": roundTrip[MonitorAssignment], "command.json": roundTrip[Command],
		"findings-alert.json": roundTrip[Findings], "findings-end.json": roundTrip[Findings], "response.json": roundTrip[response[jsontext.Value]],
		"job-list.json": roundTripList[TrustedJob], "health.json": roundTripList[Health], "status.json": roundTripList[MonitorStatus],
	} {
		if got, expected := canonicalize(convert(readGolden(name))), canonicalize(readGolden(name)); got != expected {
			t.Errorf("%s:\n     got %s\nexpected %s", name, got, expected)
		}
	}
}

func TestReleasedBatchesDecode(t *testing.T) {
	begin, samples, end := testenv.Must(DecodeBatch(readGolden("begin.batch"))), testenv.Must(DecodeBatch(readGolden("samples.batch"))), testenv.Must(DecodeBatch(readGolden("end.batch")))
	if begin.Begin.Kind != recording.Printer || begin.Begin.Job.Name != "part.gcode" || samples.Number != begin.Number+1 || !end.End || end.Run != begin.Run {
		t.Errorf("decoded %+v and %+v", begin, end)
	}
	var encoded Samples
	counts := map[recording.Source]int{}
	for sample := range samples.Samples.All {
		encoded = encoded.Append(sample)
		counts[sample.Source]++
	}
	if !bytes.Equal(encoded, samples.Samples) || counts[recording.Meter] == 0 || counts[recording.Host] == 0 {
		t.Errorf("the samples %v changed", counts)
	}
}

// Batches and statuses store these as numbers.
func TestOrdinalsAreStable(t *testing.T) {
	for _, ordinals := range [][]uint8{
		{uint8(recording.Tick), uint8(recording.Meter), uint8(recording.Host), uint8(recording.Arm)},
		{uint8(recording.Unannounced), uint8(recording.Running), uint8(recording.Paused), uint8(recording.Stopped), uint8(recording.Finished), uint8(recording.Manual), uint8(recording.Altered)},
		{uint8(detect.Idle), uint8(detect.Watching), uint8(detect.Blind)},
	} {
		for expected, got := range ordinals {
			if int(got) != expected {
				t.Errorf("got ordinals %v", ordinals)
			}
		}
	}
}

func TestNewerMessagesAreRefused(t *testing.T) {
	_, versionErr := UnmarshalMessage[Findings]([]byte(`{"version":99,"through":"other type"}`))
	_, memberErr := UnmarshalMessage[Findings]([]byte(`{"version":2,"alarms":[]}`))
	_, listErr := unmarshalList[Health]([]byte(`[{"version":99}]`))
	_, batchErr := DecodeBatch([]byte{batchVersion + 1})
	for i, err := range []error{versionErr, memberErr, listErr, batchErr} {
		if !errors.Is(err, ErrNewerVersion) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
