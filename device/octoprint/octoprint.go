// Package octoprint follows a printer through OctoPrint's REST API:
//
//	octoprint://APPLICATION-KEY@octopi.example
package octoprint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "octoprint", Title: "Printer on OctoPrint", Example: "octoprint://KEY@octopi.example", Source: recording.Host, Open: open,
	})
}

type driver struct {
	client       *httpdev.Client
	pollInterval time.Duration
}

func open(address *device.Address) (device.Driver, error) {
	client := httpdev.New(address, httpdev.Defaults{Prefix: address.Path()})
	client.Header.Set("X-Api-Key", address.Secret())
	return driver{client, address.PollInterval(500 * time.Millisecond)}, nil
}

type job struct {
	State, Error string
	Job          struct {
		File struct {
			Origin, Path string
			Size         device.Number
		}
	}
	Progress struct {
		Completion, Filepos device.Number
	}
}

func (d driver) Run(ctx context.Context, emit func(device.Reading)) error {
	var lastState recording.State
	var lastReport string
	return device.Poll(ctx, d.pollInterval, func() error {
		current, err := httpdev.Get[job](ctx, d.client, "/api/job")
		if err != nil {
			return err
		} else if current.State == "" {
			return device.NewMalformedError("/api/job gives no state")
		}
		reading := current.buildReading(lastState)
		lastState = reading.State
		err = d.addTemperatures(ctx, &reading, &lastReport)
		if httpdev.IsStatus(err, http.StatusConflict) {
			err = fmt.Errorf("%w: OctoPrint is not connected to the printer (its state is %.80q)", device.ErrUnavailable, current.State)
		}
		if err == nil || reading.State == recording.Stopped || reading.State == recording.Finished {
			emit(reading)
		}
		return err
	})
}

// states omits those with no print, such as Operational, Offline and Sending file to SD.
var states = map[string]recording.State{
	"Starting": recording.Running, "Starting print from SD": recording.Running, "Printing": recording.Running,
	"Printing from SD": recording.Running, "Resuming": recording.Running, "Finishing": recording.Running,
	"Pausing": recording.Paused, "Paused": recording.Paused, "Cancelling": recording.Stopped,
}

// buildReading tells an end from a cancel by the progress, since OctoPrint is Operational after both.
func (j job) buildReading(last recording.State) device.Printer {
	buildReading := device.NewPrinter()
	state, isActive := states[j.State]
	switch file := j.Job.File; {
	case isActive:
		buildReading.State, buildReading.File, buildReading.Size, buildReading.Offset = state, file.Origin+"/"+file.Path, file.Size.Count(), j.Progress.Filepos.Count()
	case last != recording.Running && last != recording.Paused:
		buildReading.Idle = true
	case j.Progress.Completion.Float() >= 100:
		buildReading.State, buildReading.Offset = recording.Finished, j.Progress.Filepos.Count()
	default:
		buildReading.State = recording.Stopped
		// Only a cancel leaves OctoPrint connected.
		if j.State != "Operational" {
			buildReading.Fault = strings.TrimSuffix(j.State+": "+j.Error, ": ")
		}
	}
	return buildReading
}

// addTemperatures gives each of the printer's reports once, however often OctoPrint repeats it.
func (d driver) addTemperatures(ctx context.Context, reading *device.Printer, lastReport *string) error {
	response, err := httpdev.Get[struct {
		Temperature struct{ History []json.RawMessage }
	}](ctx, d.client, "/api/printer?history=true&limit=1&exclude=sd,state")
	history := response.Temperature.History
	if err != nil || len(history) == 0 || string(history[len(history)-1]) == *lastReport {
		return err
	}
	*lastReport = string(history[len(history)-1])
	var heaters map[string]struct{ Actual, Target device.Number }
	_ = json.Unmarshal([]byte(*lastReport), &heaters) // Members that are not heaters are skipped.
	// The API does not name the active tool. The others are off, or at a lower standby temperature.
	nozzle := heaters["tool0"]
	for _, name := range slices.Sorted(maps.Keys(heaters)) {
		if strings.HasPrefix(name, "tool") && heaters[name].Target.Float() > nozzle.Target.Float() {
			nozzle = heaters[name]
		}
	}
	reading.Nozzle, reading.NozzleTarget = nozzle.Actual.Float(), nozzle.Target.Float()
	reading.Bed, reading.BedTarget = heaters["bed"].Actual.Float(), heaters["bed"].Target.Float()
	return nil
}

// Pause names its action, because without one OctoPrint toggles.
func (d driver) Pause(ctx context.Context) error {
	_, err := d.client.Do(ctx, http.MethodPost, "/api/job", "application/json", `{"command":"pause","action":"pause"}`)
	if httpdev.IsStatus(err, http.StatusConflict) {
		return device.ErrNotPrinting
	}
	return err
}

func (d driver) FetchJob(ctx context.Context, file string) (io.ReadCloser, error) {
	if !strings.HasPrefix(file, "local/") {
		return nil, fmt.Errorf("%w: OctoPrint cannot read a file on the printer's own card", errors.ErrUnsupported)
	}
	return d.client.Open(ctx, http.MethodGet, "/downloads/files/"+httpdev.EscapePath(file), "", "")
}
