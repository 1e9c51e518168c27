package rows

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "mqtt-rows", Serve: serveFake, Password: true}) }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	names := machine.Layout.Names()
	hostPort, err := machine.MQTT(ctx, fake.Broker{User: "tracker", Subscribed: func(ctx context.Context, _ string, publish func([]byte)) {
		for now := range machine.Watch(ctx, recording.Arm) {
			row := map[string]json.RawMessage{"time": json.RawMessage(fake.Encode(now.Time)), "state": json.RawMessage(fake.Encode(now.State.String()))}
			for i, value := range now.Values {
				row[names[i]] = json.RawMessage(fake.Encode(value))
			}
			publish([]byte(fake.Encode(row)))
		}
	}})
	return "mqtt-rows://tracker:" + fake.Password + "@" + hostPort + "/cell/arm?channel=" + url.QueryEscape(strings.Join(machine.Layout.Channels, ",")), err
}
