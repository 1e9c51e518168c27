// Package homeassistant reads a power sensor through Home Assistant's REST API.
package homeassistant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "homeassistant", Title: "Home Assistant power sensor", Source: recording.Meter,
		Example: "homeassistant://TOKEN@homeassistant.example/sensor.printer_power",
		Open: func(address *device.Address) (device.Driver, error) {
			prefix, entity := path.Split(address.Path())
			if !entityPattern.MatchString(entity) || address.Secret() == "" {
				return nil, errors.New("give a long-lived access token before the host, and an entity after it")
			}
			client := httpdev.New(address, httpdev.Defaults{Port: 8123, Prefix: prefix})
			client.Header.Set("Authorization", "Bearer "+address.Secret())
			return &driver{client: client, entity: entity, pollInterval: address.PollInterval(500 * time.Millisecond)}, nil
		},
	})
}

type driver struct {
	client       *httpdev.Client
	entity       string
	pollInterval time.Duration
	// isTemplateRefused outlives a connection, since each refusal counts towards Home Assistant's IP ban.
	isTemplateRefused atomic.Bool
}

var entityPattern = regexp.MustCompile(`^\w+\.\w+$`)

type state struct {
	State      string `json:"state"`
	Attributes struct {
		Unit string `json:"unit_of_measurement"`
	} `json:"attributes"`
	Updated  string `json:"last_updated"`
	Reported string `json:"last_reported"`
}

// Run emits a value only when Home Assistant has received it again, since it keeps the last one for as
// long as it takes to notice that a plug has gone.
func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	var last state
	var lastReported string
	return device.Poll(ctx, d.pollInterval, func() error {
		// The timestamp is fetched first, so that the value is never older than it.
		var reported string
		if last.Updated != "" {
			reported = d.fetchReportTime(ctx)
		}
		now, err := httpdev.Get[state](ctx, d.client, "/api/states/"+d.entity)
		if httpdev.IsStatus(err, http.StatusNotFound) {
			return fmt.Errorf("there is no entity %s", d.entity)
		}
		if err != nil {
			return err
		}
		if now.Updated == "" {
			return device.NewMalformedError("it is not an entity's state")
		}
		reading, err := device.ParsePower(now.State, now.Attributes.Unit)
		if err != nil {
			return err
		}
		if last.Updated == "" || now == last && (reported == lastReported || reported == "" || lastReported == "") {
			reading = device.Alive{}
		}
		last, lastReported = now, cmp.Or(reported, lastReported)
		emit(reading)
		return nil
	})
}

// fetchReportTime returns the entity's last_reported, or "" if that fails. /api/states serves a cached
// copy, in which it does not advance while the value is constant.
func (d *driver) fetchReportTime(ctx context.Context) string {
	if d.isTemplateRefused.Load() {
		return ""
	}
	request := `{"template":"{{ states['` + d.entity + `'].last_reported.isoformat() }}"}`
	response, err := d.client.Do(ctx, http.MethodPost, "/api/template", "application/json", request)
	d.isTemplateRefused.Store(errors.Is(err, device.ErrUnauthorized) || httpdev.IsStatus(err, http.StatusBadRequest))
	return string(response)
}

func (d *driver) Limitations() []device.Limitation {
	if !d.isTemplateRefused.Load() {
		return nil
	}
	return []device.Limitation{{
		Message: "Home Assistant refuses to render a template, so a constant power cannot be told from a gap.",
		Advice:  "Use an administrator's token, with Home Assistant 2024.4 or later.",
	}}
}
