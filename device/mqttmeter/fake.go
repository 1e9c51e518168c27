package mqttmeter

import (
	"context"
	"fmt"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	fake.Register(fake.Device{Name: "mqtt", Password: true, Tolerance: 0.05, Serve: func(ctx context.Context, m *fake.Machine) (string, error) {
		const plug = "zigbee2mqtt/printer"
		hostPort, err := m.MQTT(ctx, fake.Broker{User: "meter", Subscribed: func(ctx context.Context, topic string, publish func([]byte)) {
			if topic != plug {
				return
			}
			for now := range m.Watch(ctx, recording.Meter) {
				publish(fmt.Appendf(nil, `{"power":%.1f,"voltage":230,"state":"ON"}`, now.Watts))
			}
		}})
		return "mqtt://meter:" + fake.Password + "@" + hostPort + "/" + plug, err
	}})
}
