package prusalink

import (
	"errors"
	"io"
	"math"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/recording"
)

func TestFollowsJobs(t *testing.T) {
	steps := []struct {
		status, file string
		expected     recording.State
		idle         bool
	}{
		{status: `{"printer":{"state":"IDLE"}}`, idle: true},
		{status: `{"printer":{"state":"ATTENTION"}}`},
		{status: `{"job":{"id":1,"progress":0},"printer":{"state":"PRINTING"}}`, expected: recording.Running},
		{status: `{"job":{"id":1,"progress":25.00},"printer":{"state":"PRINTING"}}`, expected: recording.Running, file: "first part.bgcode"},
		{status: `{"job":{"id":1},"printer":{"state":"ATTENTION"}}`, expected: recording.Paused, file: "first part.bgcode"},
		{status: `{"printer":{"state":"BUSY"}}`},
		{status: `{"job":{"id":2},"printer":{"state":"PRINTING"}}`, expected: recording.Running, file: "second.gcode"},
		{status: `{"printer":{"state":"FINISHED"}}`, expected: recording.Finished},
		{status: `{"printer":{"state":"STOPPED"}}`, expected: recording.Stopped},
	}
	responses := map[string][]string{"/api/v1/job": {
		"204", `{"id":1,"file":{"name":"FIRSTP~1.BGC","display_name":"first part.bgcode"}}`, `{"id":2,"file":{"name":"second.gcode"}}`,
	}}
	for _, step := range steps {
		responses["/api/v1/status"] = append(responses["/api/v1/status"], step.status)
	}
	run := devicetest.Start(t, "prusalink://"+devicetest.ServeScript(t, responses)+"?every=1ms")
	for _, step := range steps {
		if got := devicetest.Next[device.Printer](run); got.State != step.expected || got.Idle != step.idle || got.File != step.file || !math.IsNaN(got.Nozzle) {
			t.Errorf("%s: got %+v", step.status, got)
		}
	}
}

func TestFetchesOnlyTheNamedJobFromThePrinter(t *testing.T) {
	for _, response := range []string{
		"204",
		`{"id":1,"file":{"name":"other.gcode","refs":{"download":"/usb/other.gcode"}}}`,
		`{"id":1,"file":{"name":"p.gcode","refs":{"download":"usb/p.gcode"}}}`,
	} {
		printer := devicetest.Open(t, "prusalink://"+devicetest.ServeScript(t, map[string][]string{"/api/v1/job": {response}}))
		if err := printer.FetchJob(t.Context(), "p.gcode", io.Discard); !errors.Is(err, device.ErrUnavailable) {
			t.Errorf("%s: got %v", response, err)
		}
	}
}
