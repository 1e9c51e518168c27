package mtconnect

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// formatStreams returns a document in the form that the reference agent, mtconnect/cppagent, prints.
func formatStreams(nextSequence int, components ...string) string {
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet type="text/xsl" href="/styles/Streams.xsl"?>
<MTConnectStreams xmlns:m="urn:mtconnect.org:MTConnectStreams:2.0" xmlns="urn:mtconnect.org:MTConnectStreams:2.0">
  <Header creationTime="2026-03-01T10:00:00Z" sender="cell" instanceId="7" version="2.0.0.12" bufferSize="131072" nextSequence="%d" firstSequence="1" lastSequence="%d"/>
  <Streams>
    <DeviceStream name="Agent" uuid="a"><ComponentStream component="Agent" name="Agent" componentId="agent"><Events>
      <Availability dataItemId="agent_avail" timestamp="2026-03-01T08:00:00Z" sequence="1">AVAILABLE</Availability></Events></ComponentStream></DeviceStream>
    <DeviceStream name="lathe" uuid="b">%s</DeviceStream>
  </Streams>
</MTConnectStreams>
`, nextSequence, nextSequence-1, strings.Join(components, "\n"))
}

// formatComponent takes observations as "Element id subType sequence seconds value", with - for no subType.
func formatComponent(componentType, name, category string, observations ...string) string {
	text := fmt.Sprintf(`<ComponentStream component=%q name=%q componentId="c%[2]s"><%s>`, componentType, name, category)
	for _, observation := range observations {
		fields := strings.SplitN(observation, " ", 6)
		text += strings.Replace(fmt.Sprintf(`<%s dataItemId=%q subType=%q sequence=%q timestamp="2026-03-01T10:00:%s">%s</%[1]s>`,
			fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]), ` subType="-"`, "", 1)
	}
	return text + "</" + category + `><Condition><Normal dataItemId="travel" sequence="2" type="POSITION"/></Condition></ComponentStream>`
}

const tenOClock = 1772359200

var (
	currentDocument = formatStreams(20,
		formatComponent("Linear", "X", "Samples", "Position Xcmd COMMANDED 3 00Z 9", "Position Xpos ACTUAL 4 00Z 5", "Position Xabs ACTUAL 5 00Z 100", "Load Xload - 6 00Z 12"),
		formatComponent("Linear", "Y", "Samples", "Position Yabs ACTUAL 7 00Z UNAVAILABLE"),
		formatComponent("Linear", "Z1", "Samples", "Position Zabs ACTUAL 8 00Z -50"),
		formatComponent("Rotary", "B", "Samples", "Angle Babs ACTUAL 9 00Z 180"),
		formatComponent("Rotary", "C", "Samples", "Angle Cabs ACTUAL 10 00Z 77", "RotaryVelocity Srpm ACTUAL 11 00Z 900"),
		formatComponent("Path", "path", "Events", "Execution execution - 12 00Z READY", "ControllerMode mode - 13 00Z AUTOMATIC",
			"PathFeedrateOverride Frapid RAPID 14 00Z 25", "PathFeedrateOverride Fovr PROGRAMMED 15 00Z 100", "Line line - 16 00Z 0",
			"PartCount count - 17 00Z 41", "x:Motion move - 18 00Z NORMAL"))
	sampleDocument = formatStreams(30,
		formatComponent("Linear", "X", "Samples", "Position Xabs ACTUAL 21 01.000100 101", "Position Xabs ACTUAL 24 02Z UNAVAILABLE", "Position Xabs ACTUAL 25 03+00:00 103"),
		formatComponent("Linear", "Z1", "Samples", "Position Zabs ACTUAL 22 01.000200 -51"),
		formatComponent("Path", "path", "Events", "Execution execution - 20 01 ACTIVE", "Line line - 23 01.000300 12",
			"PathFeedrateOverride Fovr PROGRAMMED 26 03Z 80", "Execution execution - 27 04Z READY", "PartCount count - 28 04Z 42", "ControllerMode mode - 29 05Z MANUAL"))
)

func describeRow(row device.Robot) string {
	joints, position, _, channels := row.Layout.Split(row.Values)
	return fmt.Sprintf("%.0f %v %.2f %v %v %v", max(row.Clock-tenOClock, 0), row.State, joints, position, channels, row.Layout.Tags(row.Values))
}

// runDriver responds to each request with the next document, and returns the rows, the requests and Run's error.
func runDriver(t *testing.T, path string, responses ...string) (rows, requests []string, err error) {
	synctest.Test(t, func(t *testing.T) {
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			response := responses[min(len(requests), len(responses)-1)]
			if requests = append(requests, r.RequestURI); response == "400" {
				w.WriteHeader(http.StatusBadRequest)
			}
			fmt.Fprint(w, response)
		}))
		ctx := device.WithDialer(t.Context(), server.Client().Transport.(*http.Transport).DialContext)
		err = devicetest.Open(t, "mtconnect://127.0.0.1"+path).Run(ctx, func(reading device.Reading) {
			if row, ok := reading.(device.Robot); ok {
				rows = append(rows, describeRow(row))
			}
		})
	})
	return rows, requests, err
}

func TestDriverFollowsSequenceNumbers(t *testing.T) {
	responses := slices.Concat([]string{currentDocument, formatStreams(20), sampleDocument}, slices.Repeat([]string{formatStreams(30)}, 9), []string{"400"})
	rows, requests, err := runDriver(t, "/lathe?channel=Xload", responses...)
	expected := []string{
		"0 stopped [3.14] [100 0 -50] [12] {100 0 41}",
		"1 running [3.14] [101 0 -51] [12] {100 12 41}",
		"3 running [3.14] [103 0 -51] [12] {80 12 41}",
		"4 finished [3.14] [103 0 -51] [12] {80 12 42}",
		"5 manual [3.14] [103 0 -51] [12] {80 12 42}",
		"6 manual [3.14] [103 0 -51] [12] {80 12 42}",
	}
	if !slices.Equal(rows, expected) {
		t.Errorf("%v after the rows:\n%s\nexpected:\n%s", err, strings.Join(rows, "\n"), strings.Join(expected, "\n"))
	}
	if got := slices.Compact(requests); !slices.Equal(got, []string{"/lathe/current", "/lathe/sample?from=20&count=1000", "/lathe/sample?from=30&count=1000"}) {
		t.Errorf("requests %q", got)
	}
}

func TestRunEndsWhenObservationsAreLost(t *testing.T) {
	const header = `<MTConnectError xmlns="urn:mtconnect.org:MTConnectError:2.0"><Header instanceId="7"/>`
	for response, expected := range map[string]string{
		"400": "outside the agent's buffer",
		header + `<Error errorCode="OUT_OF_RANGE">too old</Error></MTConnectError>`:                                                         `"OUT_OF_RANGE": "too old"`,
		header + `<Errors><Error errorCode="OUT_OF_RANGE">too old</Error></Errors></MTConnectError>`:                                        `"OUT_OF_RANGE": "too old"`,
		header + `<Errors><OutOfRange errorCode="OUT_OF_RANGE"><ErrorMessage>too old</ErrorMessage></OutOfRange></Errors></MTConnectError>`: `"OUT_OF_RANGE": "too old"`,
		strings.Replace(sampleDocument, `instanceId="7"`, `instanceId="8"`, 1):                                                              "restarted",
		formatStreams(21, formatComponent("Linear", "X", "Samples", "Position Xabs ACTUAL 20 01Z UNAVAILABLE")):                             "no position",
	} {
		rows, _, err := runDriver(t, "", currentDocument, response)
		if !errors.Is(err, device.ErrUnavailable) || !strings.Contains(err.Error(), expected) || len(rows) > 0 {
			t.Errorf("got %q and %v, expected %q", rows, err, expected)
		}
	}
}

func TestUnusableDocumentsAreExplained(t *testing.T) {
	twoDevices := strings.Replace(currentDocument, `name="Agent" uuid="a">`, `name="mill" uuid="a">`+formatComponent("Linear", "X", "Samples", "Position m - 2 00Z 1"), 1)
	for _, test := range []struct{ path, document, expected string }{
		{"", twoDevices, `["lathe" "mill"]`}, {"?channel=Yload", currentDocument, `"Yload"`},
		{"", formatStreams(2), "no device reports"}, {"", "<MTConnectDevices/>", "expected MTConnectStreams"},
	} {
		if _, _, err := runDriver(t, test.path, test.document); !strings.Contains(err.Error(), test.expected) {
			t.Errorf("got %v, expected %s", err, test.expected)
		}
	}
}

func TestConsecutiveDocumentsWithPathPosition(t *testing.T) {
	decoder := NewDecoder(strings.NewReader(formatStreams(4, formatComponent("Path", "path", "Samples", "PathPosition p - 3 01Z 1 2 3")) +
		"--boundary\nContent-type: text/xml\n\n" + formatStreams(6, formatComponent("Path", "path", "Samples", "PathPosition p - 4 02Z UNAVAILABLE", "PathPosition p - 5 03Z 4 5 6"))))
	observations := slices.Concat(testenv.Must(ParseDocument(decoder)).Observations, testenv.Must(ParseDocument(decoder)).Observations)
	var positions []float64
	testenv.Must(NewConverter(observations, Options{})).Convert(observations, func(row device.Robot) { positions = append(positions, row.Values...) })
	if _, err := ParseDocument(decoder); !errors.Is(err, io.EOF) || !slices.Equal(positions, []float64{1, 2, 3, 4, 5, 6}) {
		t.Errorf("got %v, then %v", positions, err)
	}
}

func TestCorruptedDocumentsYieldOnlyValidRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		text := []byte(currentDocument)
		for range 3 {
			text[random.IntN(len(text))] = "09e-. XN"[random.IntN(8)]
		}
		document, err := ParseDocument(NewDecoder(strings.NewReader(string(text))))
		if err != nil {
			continue
		}
		if converter, err := NewConverter(document.Observations, Options{}); err == nil {
			converter.Convert(document.Observations, func(row device.Robot) { testenv.Check(t, device.Validate(row)) })
		}
	}
}
