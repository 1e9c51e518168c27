package mqttmeter

import (
	"errors"
	"strings"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestPayloads(t *testing.T) {
	for _, c := range []struct {
		path, payload string
		watts         float64
		problem       string
	}{
		{"", "118.4\n", 118.4, ""},
		{"", `{"power":118,"voltage":230,"state":"ON"}`, 118, ""},
		{"", `{"Time":"2026-03-01T10:00:05","ENERGY":{"Power":118}}`, 118, ""},
		{"ENERGY.Power.1", `{"ENERGY":{"Power":[118,7]}}`, 7, ""},
		{"params.switch:0.apower", `{"params":{"switch:0":{"apower":"96.5"}}}`, 96.5, ""},
		{"", `{"ENERGY":{"Power":[118,7]}}`, 0, "path=ENERGY.Power.0"},
		{"", `{"power":null}`, 0, "unavailable"},
		{"", "nan", 0, "unavailable"},
		{"", "", 0, "unavailable"},
		{"", `{"power":true}`, 0, "not a number"},
		{"", `{"watts":1}`, 0, "set the option path"},
		{"", strings.Repeat("[", 1<<20), 0, "not JSON"},
	} {
		d := driver{paths: defaultPaths, unit: "W"}
		if c.path != "" {
			d.paths = []string{c.path}
		}
		reading, err := d.parse([]byte(c.payload))
		if power, _ := reading.(device.Power); power.Watts != c.watts || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%.50q: %v, %v", c.payload, reading, err)
		}
	}
}

func TestThroughARealBroker(t *testing.T) {
	const topic = "zigbee2mqtt/my printer"
	host := testenv.Broker(t, "me", "p@ss/word")
	plug := paho.NewClient(paho.NewClientOptions().AddBroker(host).SetUsername("me").SetPassword("p@ss/word"))
	plug.Connect().Wait()
	defer plug.Disconnect(0)
	plug.Publish(topic, 1, true, `{"power":0.999}`).Wait()

	run := devicetest.Start(t, "mqtt://me:p%40ss%2Fword@"+host+"/zigbee2mqtt/my%20printer?unit=kW")
	if retained := devicetest.Next[device.Reading](run); retained != (device.Alive{}) {
		t.Fatalf("a retained message gave %v", retained)
	}
	for _, payload := range []string{`{"power":0.1184}`, `{"linkquality":60}`, `{"power":0.096}`} {
		plug.Publish(topic, 1, false, payload).Wait()
	}
	for _, expected := range []float64{118.4, 96} {
		if got := devicetest.Next[device.Power](run); got.Watts != expected {
			t.Errorf("%v W, expected %v", got.Watts, expected)
		}
	}
	if _, err := devicetest.FirstWatts(t, "mqtt://me:wrong@"+host+"/a"); !errors.Is(err, device.ErrUnauthorized) {
		t.Errorf("a wrong password gave %v", err)
	}
}
