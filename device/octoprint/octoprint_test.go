package octoprint

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/recording"
)

func jobResponse(state, completion string) string {
	return fmt.Sprintf(`{"job":{"file":{"name":"p.gcode","path":"a/p.gcode","origin":"local","size":800}},"progress":{"completion":%s,"filepos":200},"state":%q}`, completion, state)
}

func report(time int) string {
	return fmt.Sprintf(`{"temperature":{"history":[{"time":%d,"tool0":{"actual":209.8,"target":null},"bed":{"actual":null,"target":null}}]}}`, time)
}

func start(t *testing.T, jobs []string, reports ...string) *devicetest.Run {
	return devicetest.Start(t, "octoprint://key@"+devicetest.ServeScript(t, map[string][]string{"/api/job": jobs, "/api/printer": reports})+"?every=1ms")
}

func TestFinishIsDistinguishedFromCancel(t *testing.T) {
	const idle = recording.Unannounced
	steps := []struct {
		state, completion string
		expected          recording.State
	}{
		{"Operational", "100", idle}, {"Sending file to SD", "3", idle},
		{"Starting", "null", recording.Running}, {"Pausing", "25", recording.Paused}, {"Finishing", "100", recording.Running},
		{"Operational", "100", recording.Finished}, {"Operational", "100", idle},
		{"Printing", "25", recording.Running}, {"Operational", "null", recording.Stopped},
		{"Printing", "25", recording.Running}, {"Cancelling", "25", recording.Stopped}, {"Operational", "null", idle},
	}
	var jobs []string
	for _, step := range steps {
		jobs = append(jobs, jobResponse(step.state, step.completion))
	}
	run := start(t, jobs, report(1))
	for i, step := range steps {
		if got := devicetest.Next[device.Printer](run); got.State != step.expected || got.Idle != (step.expected == idle) {
			t.Errorf("step %d: got %+v", i, got)
		}
	}
}

func TestEachTemperatureReportCountsOnce(t *testing.T) {
	run := start(t, []string{jobResponse("Printing", "25")}, `{"temperature":{"history":[]}}`, report(1), report(1), report(3))
	var reported []bool
	for range 5 {
		got := devicetest.Next[device.Printer](run)
		if reported = append(reported, got.Nozzle == 209.8); !math.IsNaN(got.NozzleTarget) || !math.IsNaN(got.Bed) || got.Offset != 200 || got.File != "local/a/p.gcode" {
			t.Errorf("got %+v", got)
		}
	}
	if !slices.Equal(reported, []bool{false, true, false, true, false}) {
		t.Errorf("got %v", reported)
	}
}

func TestLostPrinterStopsThePrint(t *testing.T) {
	readings, err := start(t, []string{jobResponse("Printing", "25"), jobResponse("Offline after error", "25")}, report(1), "409").End()
	if !errors.Is(err, device.ErrUnavailable) || len(readings) != 2 || readings[1].(device.Printer).State != recording.Stopped {
		t.Errorf("got %+v and %v", readings, err)
	}
}

func TestCardFileIsNotFetchedAsLocalFile(t *testing.T) {
	host := devicetest.ServeScript(t, map[string][]string{"/downloads/files/local/p.gcode": {"G28"}})
	if err := devicetest.Open(t, "octoprint://"+host).FetchJob(t.Context(), "sdcard/p.gcode", io.Discard); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestReportsTheHottestToolAndAFirmwareError(t *testing.T) {
	run := devicetest.Start(t, "octoprint://KEY@"+devicetest.ServeScript(t, map[string][]string{
		"/api/job":     {`{"state":"Printing"}`, `{"state":"Offline after error","error":"Thermal Runaway"}`},
		"/api/printer": {`{"temperature":{"history":[{"time":1,"tool0":{"actual":30,"target":0},"tool1":{"actual":219,"target":220},"bed":{"actual":"x","target":60}}]}}`, "409"},
	})+"?every=1ms")
	if got := devicetest.Next[device.Printer](run); got.Nozzle != 219 || got.NozzleTarget != 220 || got.BedTarget != 60 || !math.IsNaN(got.Bed) {
		t.Errorf("got %+v", got)
	}
	if got := devicetest.Next[device.Printer](run); got.State != recording.Stopped || got.Fault != "Offline after error: Thermal Runaway" {
		t.Errorf("got %+v", got)
	}
}
