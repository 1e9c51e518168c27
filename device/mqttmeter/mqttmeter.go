// Package mqttmeter reads power from an MQTT topic, as Zigbee2MQTT, ESPHome and Tasmota publish it.
package mqttmeter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/mqttdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "mqtt", Title: "Power on an MQTT topic", Example: "mqtt://broker.example/zigbee2mqtt/printer?path=power",
		Source: recording.Meter,
		// Plugs that report only changes are quiet while the printer is idle.
		Timeout: 10 * time.Minute,
		Open:    open,
	})
}

// defaultPaths are where Zigbee2MQTT, Tasmota and Shelly put the power.
var defaultPaths = []string{"power", "ENERGY.Power", "apower"}

type driver struct {
	broker mqttdev.Broker
	topic  string
	paths  []string
	unit   string
}

func open(address *device.Address) (device.Driver, error) {
	d := &driver{
		broker: mqttdev.NewBroker(address), topic: strings.TrimPrefix(address.Path(), "/"),
		paths: defaultPaths, unit: address.Choice("unit", "W", "kW", "mW"),
	}
	if path := address.Text("path", ""); path != "" {
		d.paths = []string{path}
	}
	if d.topic == "" || strings.ContainsAny(d.topic, "+#") {
		return nil, errors.New("name one topic, without wildcards, after the host")
	}
	return d, nil
}

func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	hasParsed := false
	return d.broker.Listen(ctx, d.topic, func(message mqttdev.Message) error {
		// A retained message may be days old.
		if message.Retained {
			emit(device.Alive{})
			return nil
		}
		reading, err := d.parse(message.Payload)
		// Some devices publish only the fields that changed.
		if errors.Is(err, errNoField) && hasParsed {
			reading, err = device.Alive{}, nil
		}
		if err == nil {
			hasParsed = true
			emit(reading)
		}
		return err
	})
}

var errNoField = errors.New("the message has no such field")

func (d *driver) parse(payload []byte) (device.Reading, error) {
	text := strings.TrimSpace(string(payload))
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return device.ParsePower(text, d.unit)
	}
	if payload = device.ReplaceNonFinite(payload); !json.Valid(payload) {
		return nil, device.NewMalformedError("the message is not JSON")
	}
	for _, path := range d.paths {
		switch value := gjson.GetBytes(payload, path); {
		case value.IsArray():
			return nil, fmt.Errorf("%s is a list: choose a channel, as in path=%[1]s.0", path)
		case value.Exists():
			return device.ParsePower(value.String(), d.unit)
		}
	}
	return nil, device.NewMalformedError("%w as %s: set the option path", errNoField, strings.Join(d.paths, " or "))
}
