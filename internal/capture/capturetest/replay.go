// Package capturetest replays captures of real Klipper and Moonraker through the Moonraker driver and
// package capture, in fake time.
//
// The captures do not contain Klipper's configuration. Header.Config holds only what their README,
// notes and toolhead object state: the XY limits, pressure advance and the extruder's rotation_distance.
// Claims are present only in captures that have the client "wide".
package capturetest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tellwatt/tellwatt/device"
	_ "github.com/tellwatt/tellwatt/device/moonraker" // The driver under test.
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// Epoch is the Unix time of a replay at which the capture's own clock reads 0.
const Epoch = 1.8e9

const captureSuffix = ".jsonl.gz"

// Scenarios returns the name of every capture.
func Scenarios(t testing.TB) []string {
	names := testenv.Must(filepath.Glob(filepath.Join(testenv.Shared(t, "protocols", "captures"), "*"+captureSuffix)))
	for i, path := range names {
		names[i] = strings.TrimSuffix(filepath.Base(path), captureSuffix)
	}
	return names
}

// Run is a run with the events that its recording does not contain.
type Run struct {
	recording.Run
	JobName string
	Notices []recording.Notice
	// Reason is empty if the run had not ended.
	Reason capture.Reason
}

// Result is the outcome of one replay.
type Result struct {
	Runs []Run
	// ConnectionCount is the number of WebSocket connections that the driver attempted during the capture.
	ConnectionCount int
}

// Replay returns the runs of a scenario, with the trusted job, the host's copy, the configuration and the meter.
func Replay(t *testing.T, name string) (runs []recording.Run) {
	t.Helper()
	for _, run := range ReplayEvents(t, name).Runs {
		runs = append(runs, run.Run)
	}
	return runs
}

// ReplayEvents replays a scenario. Both devices are silent after its last record.
func ReplayEvents(t *testing.T, name string) (result Result) {
	t.Helper()
	records := readRecords(t, name)
	store, hostFiles := loadJobs(t)
	synctest.Test(t, func(t *testing.T) {
		host, meter, start := newHost(records, hostFiles), make(meterDriver), time.Now()
		transport := httptest.NewTestServer(t, host).Client().Transport.(*http.Transport)
		ctx, cancel := context.WithCancel(device.WithDialer(t.Context(), transport.DialContext))
		machine := testenv.Must(capture.New(capture.Config{
			Devices: []*device.Device{device.New("meter", recording.Meter, meter), testenv.Must(device.Open("moonraker://127.0.0.1"))},
			Jobs:    store, Clock: func() float64 { return Epoch + time.Since(start).Seconds() },
		}))
		go func() {
			defer cancel()
			for _, next := range records {
				time.Sleep(time.Until(start.Add(time.Duration(next.Time * float64(time.Second)))))
				if host.apply(next); next.Direction == "meter" {
					meter <- next.Watts
				}
				// Records with equal times keep their order.
				synctest.Wait()
			}
			host.stop()
			result.ConnectionCount = host.connectionCount
			time.Sleep(2 * time.Minute)
		}()
		testenv.Check(t, machine.Run(ctx, result.handleEvent))
	})
	return result
}

func (r *Result) handleEvent(event capture.Event) error {
	switch last := len(r.Runs) - 1; {
	case event.Begin != nil:
		r.Runs = append(r.Runs, Run{Header: event.Begin.Header, JobName: event.Begin.JobName})
	case event.Sample != nil && event.Sample.Source != recording.Tick:
		r.Runs[last].Samples = append(r.Runs[last].Samples, *event.Sample)
	case event.Notice != nil:
		r.Runs[last].Notices = append(r.Runs[last].Notices, *event.Notice)
	case event.End != nil:
		r.Runs[last].Reason = event.End.Reason
	}
	return nil
}

// meterDriver emits the watts that it receives.
type meterDriver chan float64

func (m meterDriver) Run(ctx context.Context, emit func(device.Reading)) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case watts := <-m:
			emit(device.Power{Watts: watts})
		}
	}
}

// record is one line of a capture.
type record struct {
	Time      float64 `json:"t"`
	Direction string  `json:"dir"`
	Client    string  `json:"client"`
	Watts     float64 `json:"watts"`
	Text      string  `json:"text"`
	// Status is an object in a "state" record, and a number in an HTTP response.
	Status    jsontext.Value `json:"status"`
	FileSize  int            `json:"size"`
	CloseCode int            `json:"code"`
	Message   jsontext.Value `json:"msg"`
}

func readRecords(t *testing.T, name string) (records []record) {
	for line := range bytes.Lines(readGzip(t, testenv.Shared(t, "protocols", "captures", name+captureSuffix))) {
		var next record
		testenv.Check(t, json.Unmarshal(line, &next))
		records = append(records, next)
	}
	// The client "wide" receives a superset of the other's messages.
	if slices.ContainsFunc(records, func(r record) bool { return r.Client == "wide" }) {
		return slices.DeleteFunc(records, func(r record) bool { return r.Client == "tellwatt" && r.FileSize == 0 })
	}
	return records
}

// loadJobs returns the trusted jobs under the names that the host shows, and their contents by size.
func loadJobs(t *testing.T) (*jobs.Store, map[int][]byte) {
	directory, contents := t.TempDir(), map[int][]byte{}
	hostNames := map[string]string{"bracket-resliced.gcode": "resliced/bracket.gcode", "nut-60.gcode": "nut 60% (v2).gcode"}
	testenv.Check(t, os.Mkdir(filepath.Join(directory, "resliced"), 0o700))
	for _, path := range testenv.Must(filepath.Glob(testenv.Shared(t, "protocols", "captures", "jobs") + "/*.gz")) {
		name, content := strings.TrimSuffix(filepath.Base(path), ".gz"), readGzip(t, path)
		if hostName, ok := hostNames[name]; ok {
			name = hostName
		}
		testenv.Check(t, os.WriteFile(filepath.Join(directory, name), content, 0o600))
		contents[len(content)] = content
	}
	return jobs.Open(directory), contents
}

func readGzip(t *testing.T, path string) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(testenv.Must(os.ReadFile(path))))
	testenv.Check(t, err)
	return testenv.Must(io.ReadAll(reader))
}
