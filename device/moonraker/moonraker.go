// Package moonraker follows a Klipper printer through Moonraker, the host behind Mainsail and Fluidd:
//
//	moonraker://API-KEY@printer.example:7125
//
// The key is not needed from an address in Moonraker's trusted_clients.
package moonraker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "moonraker", Title: "Klipper printer (Moonraker)", Example: "moonraker://printer.example",
		Source: recording.Host, Open: open,
	})
}

type driver struct {
	client *httpdev.Client
	// tracker outlives a connection, since a print does.
	tracker printTracker
	// pausePending is set while Klipper holds a queued PAUSE.
	pausePending atomic.Bool
}

func open(address *device.Address) (device.Driver, error) {
	client := httpdev.New(address, httpdev.Defaults{Port: 7125, Prefix: address.Path()})
	if key := address.Secret(); key != "" {
		client.Header.Set("X-Api-Key", key)
	}
	return &driver{client: client}, nil
}

// Klipper sends only changes, so after keepAliveInterval without any it is queried, to detect a dead host.
const keepAliveInterval = time.Second

const heaterFields = `["temperature","target","power"]`

var statusObjects = `"webhooks":["state","state_message"],"print_stats":["state","message","filename","filament_used"],` +
	`"virtual_sdcard":["file_position","file_size"],"toolhead":["extruder"],` +
	`"` + strings.Join(extruderNames, `":`+heaterFields+`,"`) + `":` + heaterFields + `,"heater_bed":` + heaterFields + `,"fan":["speed"],` +
	`"gcode_move":["speed_factor","extrude_factor","homing_origin"],"exclude_object":["excluded_objects"]`

// The configuration changes only when Klipper restarts, so only the subscription requests it.
var (
	subscribeRequest = `{"jsonrpc":"2.0","id":1,"method":"printer.objects.subscribe","params":{"objects":{` + statusObjects + `,"configfile":["config","settings"]}}}`
	queryRequest     = `{"jsonrpc":"2.0","id":1,"method":"printer.objects.query","params":{"objects":{` + statusObjects + `}}}`
)

// Run ends when Klipper restarts, which loses the subscription. The next Run reads the new configuration.
func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	conn, err := d.client.Socket(ctx, "/websocket")
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // Nothing is left to send.
	if err := conn.Write(ctx, websocket.MessageText, []byte(subscribeRequest)); err != nil {
		return err
	}
	keepAlive := time.AfterFunc(keepAliveInterval, func() {
		_ = conn.Write(ctx, websocket.MessageText, []byte(queryRequest)) // Read reports a failure.
	})
	defer keepAlive.Stop()
	current := &status{extruders: map[string]heater{}}
	for {
		_, text, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		changes, err := extractStatus(text)
		if err != nil {
			return err
		} else if changes == nil {
			continue
		}
		keepAlive.Reset(keepAliveInterval)
		current.merge(changes)
		reading, err := d.tracker.buildReading(current)
		if err != nil {
			return err
		}
		if reading.State != recording.Running {
			d.pausePending.Store(false)
		}
		emit(reading)
	}
}

// extractStatus returns the status in one of Moonraker's messages, or nil if it contains none.
func extractStatus(text []byte) (json.RawMessage, error) {
	var message struct {
		Method string
		Params []json.RawMessage
		Result struct{ Status json.RawMessage }
		Error  *struct{ Message string }
	}
	err := json.Unmarshal(text, &message)
	if err != nil {
		// Python's encoder prints NaN.
		err = json.Unmarshal(device.ReplaceNonFinite(text), &message)
	}
	switch {
	case err != nil:
		return nil, device.NewMalformedError("%w", err)
	case message.Error != nil && message.Error.Message == "Unauthorized":
		return nil, fmt.Errorf("%w: give Moonraker's API key, or add this computer to its trusted_clients", device.ErrUnauthorized)
	case message.Error != nil:
		return nil, fmt.Errorf("%w: Moonraker says %.200q", device.ErrUnavailable, message.Error.Message)
	case message.Method == "notify_klippy_disconnected":
		return nil, fmt.Errorf("%w: Klipper has disconnected from Moonraker", device.ErrUnavailable)
	case message.Method == "notify_status_update" && len(message.Params) > 0:
		return message.Params[0], nil
	}
	return message.Result.Status, nil
}

// pauseResponseTimeout is enough for a PAUSE macro to park the head. Klipper runs one command at a
// time, so a later response means that PAUSE is queued behind a macro or a heat-up.
const pauseResponseTimeout = 10 * time.Second

// Pause sends nothing to a print that is paused or about to be, since a user's own PAUSE macro may
// park the head twice.
func (d *driver) Pause(ctx context.Context) error {
	if isPaused, err := d.queryPaused(ctx); isPaused || err != nil {
		return err
	}
	if d.pausePending.Load() {
		return device.ErrPausePending
	}
	requestCtx, cancel := context.WithTimeout(ctx, pauseResponseTimeout)
	defer cancel()
	if _, err := d.client.Do(requestCtx, http.MethodPost, "/printer/print/pause", "", ""); err == nil || requestCtx.Err() == nil {
		return err
	}
	// Klipper keeps the command after the request is abandoned.
	if isPaused, err := d.queryPaused(ctx); isPaused || err != nil {
		return err
	}
	d.pausePending.Store(true)
	return device.ErrPausePending
}

// queryPaused returns device.ErrNotPrinting if no print is running or paused.
func (d *driver) queryPaused(ctx context.Context) (bool, error) {
	response, err := httpdev.Get[struct{ Result struct{ Status status } }](ctx, d.client, "/printer/objects/query?print_stats=state&webhooks=state")
	current := response.Result.Status
	if err == nil && (current.Klipper.State != "ready" || current.Print.State != "paused" && current.Print.State != "printing") {
		err = device.ErrNotPrinting
	}
	return current.Print.State == "paused", err
}

func (d *driver) FetchJob(ctx context.Context, file string) (io.ReadCloser, error) {
	return d.client.Open(ctx, http.MethodGet, "/server/files/gcodes/"+httpdev.EscapePath(file), "", "")
}
