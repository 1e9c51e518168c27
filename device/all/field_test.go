package all_test

import (
	"context"
	"crypto/tls"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// These tests read messages that are modelled on public bug reports.

func readFieldCase(t *testing.T, name string) string {
	return string(testenv.Must(os.ReadFile(testenv.Shared(t, "field-cases", "devices", name))))
}

// readResponses reads a file that maps each path to its response.
func readResponses(t *testing.T, name string) map[string][]string {
	var bodies map[string]jsontext.Value
	testenv.Check(t, json.Unmarshal([]byte(readFieldCase(t, name)), &bodies))
	responses := map[string][]string{}
	for path, body := range bodies {
		responses[path] = []string{string(body)}
	}
	return responses
}

// locateLine returns the line of the trusted job that a reading has reached, or -1 if no job matches.
func locateLine(t *testing.T, reading device.Printer) int {
	trusted := testenv.Must(jobs.Open(testenv.Shared(t, "field-cases", "devices")).Match(jobs.Claim{File: reading.File}))
	if trusted == nil {
		return -1
	}
	return testenv.Must(jobs.NewLocator(trusted.Job, nil)).Line(reading)
}

// readBambu sends reports as a P2S would, which never responds to a ClientHello with TLS 1.3.
func readBambu(t *testing.T, reports ...string) (last device.Printer) {
	const serial = "22E00A000000000"
	config, fingerprint, err := fake.SelfSigned(serial)
	testenv.Check(t, err)
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedVersions, tls.VersionTLS13) {
			return nil, errors.ErrUnsupported
		}
		return nil, nil
	}
	hostPort := testenv.Must(fake.NewMachine().MQTT(t.Context(), fake.Broker{User: "bblp", TLS: config, Subscribed: func(_ context.Context, _ string, publish func([]byte)) {
		for _, report := range reports {
			publish([]byte(report))
		}
	}}))
	run := devicetest.Start(t, "bambu://"+fake.Password+"@"+hostPort+"/"+serial+"?fingerprint="+fingerprint)
	for range reports {
		last = devicetest.Next[device.Printer](run)
	}
	return last
}

func formatBambuReport(fields string) string {
	return `{"print":{"command":"push_status",` + fields + `}}`
}

func TestBambuProgress(t *testing.T) {
	plate2, calibration := readFieldCase(t, "bambu-plate-2.json"), readFieldCase(t, "bambu-calibration.json")
	for name, test := range map[string]struct {
		reports []string
		line    int
	}{
		"plate in the name":      {[]string{plate2}, 23},
		"plate not in the name":  {[]string{strings.Replace(plate2, `"bracket_plate_2"`, `"bracket"`, 1)}, 23},
		"another plate":          {[]string{strings.Replace(plate2, `/plate_2`, `/plate_3`, 1)}, -1},
		"calibration":            {[]string{calibration}, 0},
		"previous print's layer": {[]string{calibration, formatBambuReport(`"mc_print_sub_stage":0,"stg_cur":2`)}, 0},
		"after calibration":      {[]string{calibration, formatBambuReport(`"mc_print_sub_stage":0,"stg_cur":0,"layer_num":1`)}, 8},
		"filament change":        {[]string{plate2, formatBambuReport(`"layer_num":4`), formatBambuReport(`"mc_print_sub_stage":3,"stg_cur":4`)}, 29},
	} {
		if reading := readBambu(t, test.reports...); locateLine(t, reading) != test.line {
			t.Errorf("%s: line %d from %+v, expected %d", name, locateLine(t, reading), reading, test.line)
		}
	}
}

func TestBambuReportsTheActiveNozzle(t *testing.T) {
	h2d := readFieldCase(t, "bambu-h2d.json")
	if got := readBambu(t, h2d); got.Nozzle != 219 || got.NozzleTarget != 220 || got.Bed != 55 {
		t.Errorf("got %+v", got)
	}
	if got := readBambu(t, strings.Replace(h2d, `"state": 2`, `"state": 18`, 1)); got.Nozzle != 38 || got.NozzleTarget != 0 {
		t.Errorf("second nozzle: got %+v", got)
	}
	if got := readBambu(t, strings.Replace(h2d, `"state": 2`, `"state": 242`, 1)); !math.IsNaN(got.Nozzle) || !math.IsNaN(got.NozzleTarget) {
		t.Errorf("during a change: got %+v", got)
	}
}

func TestBambuClaimsAndFaults(t *testing.T) {
	got := readBambu(t, formatBambuReport(`"gcode_state":"FAILED","print_error":50348044,"cooling_fan_speed":"6","spd_mag":124,"s_obj":[77],"nozzle_temper":"x"`))
	if got.Fault != "" || got.Claims.Fan != 0.4 || got.Claims.SpeedFactor != 1.24 || !slices.Equal(got.Claims.Excluded, []string{"77"}) || len(got.Dropped) != 1 {
		t.Errorf("got %+v with %+v", got, got.Claims)
	}
	if got := readBambu(t, formatBambuReport(`"gcode_state":"FAILED","print_error":50364420`)); got.Fault != "error 0300-8004" {
		t.Errorf("got %+v", got)
	}
}

func TestPrusaLinkRunOutIsAPause(t *testing.T) {
	for _, test := range []struct{ percents, materials, expected string }{
		{"25.0", "---", "paused"},
		{"24 25 25 25", "PLA --- --- PLA", "running paused paused running"},
		// The filament's type was never set.
		{"0 1 2", "--- --- ---", "running running running"},
		{"25 26 26", "--- --- ---", "paused running running"},
	} {
		responses := readResponses(t, "prusalink-run-out.json")
		status, printer := responses["/api/v1/status"][0], responses["/api/printer"][0]
		responses["/api/v1/status"], responses["/api/printer"] = nil, nil
		for i, percent := range strings.Fields(test.percents) {
			responses["/api/v1/status"] = append(responses["/api/v1/status"], strings.Replace(status, "25.0", percent, 1))
			responses["/api/printer"] = append(responses["/api/printer"], strings.Replace(printer, "---", strings.Fields(test.materials)[i], 1))
		}
		run := devicetest.Start(t, "prusalink://"+devicetest.ServeScript(t, responses)+"?every=1ms")
		for i, expected := range strings.Fields(test.expected) {
			if got := devicetest.Next[device.Printer](run).State; got.String() != expected {
				t.Errorf("%+v: reading %d is %v", test, i, got)
			}
		}
		run.Stop()
	}
}

func TestPrusaLinkStealthModeNeverRunsAhead(t *testing.T) {
	reading := devicetest.Next[device.Printer](devicetest.Start(t, "prusalink://"+devicetest.ServeScript(t, readResponses(t, "prusalink-stealth.json"))))
	if line := locateLine(t, reading); line != 36 || reading.State != recording.Running {
		t.Errorf("line %d from %+v, expected 36", line, reading)
	}
}

func TestMeterFieldCases(t *testing.T) {
	threePhase, nan := readResponses(t, "shelly-3em.json"), readFieldCase(t, "tasmota-nan.txt")
	for _, test := range []struct {
		url       string
		responses map[string][]string
		watts     float64
	}{
		{"shelly://HOST", threePhase, 367.75},
		{"shelly://HOST?channel=0", threePhase, 12.5},
		{"shelly://HOST?channel=1", threePhase, 310},
		{"tasmota://HOST", map[string][]string{"/cm": {nan}}, 112},
		{"tasmota://HOST", map[string][]string{"/cm": {strings.ReplaceAll(nan, "nan", " -INF")}}, 112},
		{"tasmota://HOST", map[string][]string{"/cm": {strings.Replace(nan, "112", "nan", 1)}}, 0},
	} {
		watts, err := devicetest.FirstWatts(t, strings.Replace(test.url, "HOST", devicetest.ServeScript(t, test.responses), 1))
		if watts != test.watts || errors.Is(err, device.ErrUnavailable) != (test.watts == 0) {
			t.Errorf("%s: got %v W and %v, expected %v W", test.url, watts, err, test.watts)
		}
	}
}

func TestHomeAssistantReportsAConstantPower(t *testing.T) {
	state := readResponses(t, "homeassistant-steady.json")["/api/states/sensor.printer_power"][0]
	for name, test := range map[string]struct {
		reportInterval time.Duration
		status, count  int
	}{"reporting": {time.Second, http.StatusOK, 10}, "silent plug": {time.Hour, http.StatusOK, 0}, "no administrator": {time.Second, http.StatusUnauthorized, 0}} {
		synctest.Test(t, func(t *testing.T) {
			count, templateCount := 0, 0
			server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				response := state
				if r.URL.Path == "/api/template" {
					w.WriteHeader(test.status)
					response, templateCount = time.Now().Truncate(test.reportInterval).Format(time.RFC3339), templateCount+1
				}
				_, _ = io.WriteString(w, response)
			}))
			ctx, cancel := context.WithTimeout(device.WithDialer(t.Context(), server.Client().Transport.(*http.Transport).DialContext), 10_200*time.Millisecond)
			defer cancel()
			sensorResponses := devicetest.Open(t, "homeassistant://TOKEN@127.0.0.1/sensor.printer_power")
			_ = sensorResponses.Run(ctx, func(reading device.Reading) {
				if reading == (device.Power{Watts: 112}) {
					count++
				}
			})
			if isRefused := test.status != http.StatusOK; count != test.count || isRefused != (templateCount == 1) || isRefused != (len(sensorResponses.Limitations()) == 1) {
				t.Errorf("%s: %d readings after %d template requests", name, count, templateCount)
			}
		})
	}
}
