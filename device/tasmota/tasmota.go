// Package tasmota polls plugs and relays that run Tasmota.
package tasmota

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "tasmota", Title: "Tasmota plug or relay", Example: "tasmota://plug.example", Source: recording.Meter,
		Open: func(address *device.Address) (device.Driver, error) {
			d := &driver{
				client: httpdev.New(address, httpdev.Defaults{}), path: "/cm?cmnd=Status%2010",
				channel: address.Int("channel", 1, 1, 99), pollInterval: address.PollInterval(time.Second),
			}
			// Unless SetOption128 is on, Tasmota responds only to requests that name it as their origin.
			d.client.Header.Set("Referer", "http://"+address.Host()+"/")
			if password := address.Secret(); password != "" {
				d.path += "&" + url.Values{"user": {address.User("admin")}, "password": {password}}.Encode()
			}
			return d, nil
		},
	})
}

type driver struct {
	client       *httpdev.Client
	path         string
	channel      int
	pollInterval time.Duration
}

func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	return device.Poll(ctx, d.pollInterval, func() error {
		response, err := d.client.Do(ctx, http.MethodGet, d.path, "", "")
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%w: if that keeps happening, use the device's IP address or run SetOption128 1 on it", device.ErrClosed)
		}
		if err != nil {
			return err
		}
		watts, err := parseWatts(response, d.channel)
		if err == nil {
			emit(device.Power{Watts: watts})
		}
		return err
	})
}

func parseWatts(response []byte, channel int) (float64, error) {
	if response = device.ReplaceNonFinite(response); !json.Valid(response) {
		return 0, device.NewMalformedError("it is not JSON")
	}
	// Older versions refuse a password with status 200.
	if strings.Contains(gjson.GetBytes(response, "WARNING").String(), "user=") {
		return 0, device.ErrUnauthorized
	}
	// Power is a number, or an array with one for each channel.
	power := gjson.GetBytes(response, "StatusSNS.ENERGY.Power")
	channels := power.Array()
	if power.Exists() && !power.IsArray() {
		channels = []gjson.Result{power}
	}
	if channel > len(channels) {
		return 0, fmt.Errorf("this device has no power meter on channel %d", channel)
	}
	if channels[channel-1].Type != gjson.Number {
		return 0, fmt.Errorf("%w: the meter has no valid reading", device.ErrUnavailable)
	}
	return channels[channel-1].Num, nil
}
