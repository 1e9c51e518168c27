// Package mtconnect reads a machine tool or robot from an MTConnect agent:
//
//	mtconnect://agent.example:5000/DEVICE-NAME?channel=Sload
//
// It also exports the parser of the agent's documents, for saved ones.
package mtconnect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "mtconnect", Title: "Machine tool or robot (MTConnect)", Example: "mtconnect://agent.example:5000/DEVICE-NAME",
		Source: recording.Arm, Open: open,
	})
}

type driver struct {
	client       *httpdev.Client
	options      Options
	pollInterval time.Duration
}

func open(address *device.Address) (device.Driver, error) {
	d := &driver{client: httpdev.New(address, httpdev.Defaults{Port: 5000, Prefix: address.Path()}), pollInterval: address.PollInterval(250 * time.Millisecond)}
	d.client.Header.Set("Accept", "application/xml")
	if password := address.Secret(); password != "" {
		d.client.UseBasic(address.User(""), password)
	}
	d.options.Selection.ReadPose(address)
	d.options.Selection.ReadSignals(address)
	return d, nil
}

// The count of a sample request must not exceed the agent's buffer size, which is 2^17 by default.
const observationsPerRequest = 1000

// Run ends when observations have been lost, so that the next Run starts from the current values.
func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	document, err := d.fetchDocument(ctx, "/current")
	if err != nil {
		return err
	}
	converter, err := NewConverter(document.Observations, d.options)
	if err != nil {
		return err
	}
	// The timestamps in a current document are those of the last changes, which may be days old.
	converter.Convert(document.Observations, func(device.Robot) {})
	var clock idleClock
	return device.Poll(ctx, d.pollInterval, func() error {
		for isBehind := true; isBehind; isBehind = len(document.Observations) >= observationsPerRequest {
			if document, err = d.fetchNext(ctx, document); err != nil {
				return err
			}
			converter.Convert(document.Observations, func(row device.Robot) {
				clock = idleClock{timestamp: row.Clock, arrival: time.Now(), repeated: time.Now().Add(repeatInterval)}
				emit(row)
			})
		}
		row, isAvailable := converter.buildRow()
		if !isAvailable {
			return fmt.Errorf("%w: the agent reports no position: check that the machine and its adapter are on", device.ErrUnavailable)
		}
		emit(clock.repeatRow(row))
		return nil
	})
}

func (d *driver) fetchNext(ctx context.Context, previous *Document) (*Document, error) {
	next, err := d.fetchDocument(ctx, fmt.Sprintf("/sample?from=%d&count=%d", previous.NextSequence, observationsPerRequest))
	switch {
	// Depending on its version, the agent sends OUT_OF_RANGE with status 200, 400 or 404.
	case httpdev.IsStatus(err, http.StatusBadRequest) || httpdev.IsStatus(err, http.StatusNotFound):
		return nil, fmt.Errorf("%w: sequence %d is outside the agent's buffer", device.ErrUnavailable, previous.NextSequence)
	case err != nil:
		return nil, err
	case next.InstanceID != previous.InstanceID:
		return nil, fmt.Errorf("%w: the agent has restarted", device.ErrUnavailable)
	case next.NextSequence < previous.NextSequence, next.NextSequence == previous.NextSequence && len(next.Observations) >= observationsPerRequest:
		return nil, device.NewMalformedError("nextSequence is %d after a request from %d", next.NextSequence, previous.NextSequence)
	}
	return next, nil
}

func (d *driver) fetchDocument(ctx context.Context, path string) (*Document, error) {
	body, err := d.client.Do(ctx, http.MethodGet, path, "", "")
	if err != nil {
		return nil, err
	}
	document, err := ParseDocument(NewDecoder(bytes.NewReader(body)))
	if _, isAgentError := errors.AsType[*AgentError](err); isAgentError {
		return nil, fmt.Errorf("%w: %w", device.ErrUnavailable, err)
	} else if err != nil {
		return nil, device.NewMalformedError("%s is not an MTConnect document: %.200s", path, err.Error())
	}
	return document, nil
}

const repeatInterval = time.Second

// idleClock extrapolates the machine's clock while nothing changes, so that a standstill differs from a gap.
type idleClock struct {
	// timestamp and arrival are those of the latest row from an observation, if there was one.
	timestamp         float64
	arrival, repeated time.Time
}

// repeatRow returns row once per repeatInterval, and device.Alive in between.
func (c *idleClock) repeatRow(row device.Robot) device.Reading {
	if time.Since(c.repeated) < repeatInterval {
		return device.Alive{}
	}
	c.repeated = time.Now()
	if row.Timed = c.timestamp > 0; row.Timed {
		// It lags, so that it precedes any observation still in transit.
		row.Clock = c.timestamp + (time.Since(c.arrival) - repeatInterval).Seconds()
	}
	return row
}
