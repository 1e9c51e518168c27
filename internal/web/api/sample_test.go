package api

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

func decodeRow(t *testing.T, header domain.RunHeader, row string) sampleDecoder {
	decoder := sampleDecoder{header: header}
	testenv.Check(t, decoder.decode([]byte(`{"samples": [{"time": 1.8e9, `+row+`}]}`)))
	return decoder
}

var printerHeader = domain.RunHeader{Kind: recording.Printer}

func TestRowCarriesEveryClaim(t *testing.T) {
	decoder := decodeRow(t, printerHeader, `"line": 7, "bed": null, "nozzle_duty": 0.1, "bed_duty": 0.2, "fan": 0.3, "speed_factor": 0.4,
		"flow_factor": 0.5, "z_offset": -0.6, "filament": 0.7, "excluded": ["LID"]`)
	report := decoder.samples[0].Report
	c := report.Claims
	numbers := []float64{c.NozzleDuty, c.BedDuty, c.Fan, c.SpeedFactor, c.FlowFactor, c.ZOffset, c.Filament}
	if !slices.Equal(numbers, []float64{0.1, 0.2, 0.3, 0.4, 0.5, -0.6, 0.7}) || !slices.Equal(c.Excluded, []string{"LID"}) ||
		report.Line != 7 || !math.IsNaN(report.Bed) || decoder.droppedCount != 0 {
		t.Errorf("got %+v with %+v", decoder, c)
	}
}

func TestMalformedClaimIsDroppedAndTheRestKept(t *testing.T) {
	for key, value := range map[string]string{
		"fan": `255`, "bed_duty": `"NaN"`, "bed": `1e999`, "nozzle_target": `{}`, "flow_factor": `-1`, "line": `1.5`, "excluded": `[3]`, "state": `"dancing"`,
	} {
		decoder := decodeRow(t, printerHeader, `"watts": 90, "nozzle": 200, "`+key+`": `+value)
		if s := decoder.samples; len(s) != 2 || s[0].Watts != 90 || s[1].Report.Nozzle != 200 || s[1].Report.Claims != nil ||
			decoder.droppedCount != 1 || !strings.Contains(decoder.notice.Message, key) {
			t.Errorf("%s: got %+v", key, decoder)
		}
	}
}

func TestRobotRowCarriesTags(t *testing.T) {
	layout := recording.Layout{Joints: 2, Override: true, Line: true, Part: true}
	decoder := decodeRow(t, domain.RunHeader{Kind: recording.Robot, Layout: layout}, `"values": [1, 2], "override": 80, "line": 12, "part": "A-1"`)
	if s := decoder.samples; len(s) != 1 || s[0].Values[1] != 2 || layout.Tags(s[0].Values) != (recording.Tags{Override: 80, Line: 12, Part: "A-1"}) {
		t.Errorf("got %+v", s)
	}
}

// A body decodes alike whether or not scanPlainRows takes it, which a leading tick prevents.
func TestPlainRowsDecodeAsGeneralJSONDoes(t *testing.T) {
	header := domain.RunHeader{Kind: recording.Robot, Layout: recording.Layout{Joints: 2, Channels: []string{"force"}}}
	random := rand.New(rand.NewPCG(1, 1))
	choose := func(options ...string) string { return options[random.IntN(len(options))] }
	space := func() string { return choose("", "", " ", "\r\n\t") }
	number := func() string {
		value := random.NormFloat64() * 100
		if random.IntN(40) == 0 {
			return choose("null", "1e999", "1e20", `"1"`, "true", "-", "1.2.3", "[]")
		}
		return space() + fmt.Sprintf(choose("%.0f", "%.3f", "%v", "%e", "%E"), value) + space()
	}
	plainCount := 0
	for range 500 {
		var rows []string
		for second := range 1 + random.IntN(3) {
			rows = append(rows, fmt.Sprintf(`{%s"time":%s%d.25,"values"%s:[%s,%s,%s]}`, space(), space(), 1_800_000_000+second, space(), number(), number(), choose(number(), "null")))
		}
		list := strings.Join(rows, ","+space()) + space() + "]}" + choose("", "\n", "\n", "\n", "x")
		if scanPlainRows([]byte(`{"samples": [`+list), func(*Sample) bool { return true }) {
			plainCount++
		}
		plain, general := sampleDecoder{header: header}, sampleDecoder{header: header}
		plainErr, generalErr := plain.decode([]byte(`{"samples": [`+list)), general.decode([]byte(`{"samples": [{"time": 1}, `+list))
		if (plainErr == nil) != (generalErr == nil) || plainErr == nil && fmt.Sprint(plain.samples) != fmt.Sprint(general.samples[1:]) {
			t.Fatalf("%s: got %v, %v; expected %v, %v", list, plain.samples, plainErr, general.samples, generalErr)
		}
	}
	if plainCount < 250 {
		t.Errorf("only %d bodies were plain", plainCount)
	}
}

func TestInvalidBodyIsRefusedWithItsCause(t *testing.T) {
	for body, expected := range map[string]string{
		`{}`: "no list of samples", `{"samples": null}`: "no list of samples", `{"samples": 3}`: "expected an array",
		`{"samples": [{"time": 1, "wats": 3}]}`:                            `"wats"`,
		`{"samples": [{"time": 1, "watts": 3}, {"time": -1, "watts": 3}]}`: "sample 2 does not fit",
		`{"samples": [{"time": 1, "values": [3]}]}`:                        "sample 1 does not fit",
		`{"samples": [{"time": 1, "values": ["3"]}]}`:                      "/samples/0/values",
	} {
		decoder := sampleDecoder{header: printerHeader}
		if err := decoder.decode([]byte(body)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", body, err, expected)
		}
	}
}
