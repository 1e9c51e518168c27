package all_test

import (
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
)

type responses = map[string][]string

func gen2Responses(component, method, status string) responses {
	return responses{"/shelly": {`{"gen":3}`}, "/rpc/Shelly.GetStatus": {`{"` + component + `":` + status + `}`}, "/rpc/" + method + ".GetStatus": {status}}
}

func gen1Responses(model, status string) responses {
	return responses{"/shelly": {`{"type":"` + model + `"}`}, "/status": {status}}
}

func sensorResponses(states ...string) responses {
	for i, state := range states {
		value, second, _ := strings.Cut(state, "@")
		value, unit, _ := strings.Cut(value, " ")
		states[i] = `{"state":"` + value + `","attributes":{"unit_of_measurement":"` + unit + `"},"last_updated":"2026-03-01T10:00:0` + second + `+00:00"}`
	}
	return responses{"/api/states/sensor.p": states}
}

// The responses are in the forms that the makers document, and do not come from the fakes.
func TestMetersOverHTTP(t *testing.T) {
	const homeAssistantURL = "homeassistant://TOKEN@HOST/sensor.p?every=1ms"
	for _, c := range []struct {
		url           string
		responses     responses
		watts         float64
		expectedError string
	}{
		{"shelly://HOST", gen2Responses("pm1:0", "PM1", `{"id":0,"apower":18.5}`), 18.5, ""},
		{"shelly://HOST?channel=1", gen2Responses("em1:1", "EM1", `{"id":1,"act_power":-7}`), -7, ""},
		{"shelly://HOST", gen2Responses("em:0", "EM", `{"a_act_power":1,"total_act_power":6}`), 6, ""},
		{"shelly://HOST", gen2Responses("em:0", "EM", `{"total_act_power":null,"errors":["power_meter_failure"]}`), 0, "no valid reading"},
		{"shelly://HOST", gen2Responses("em1:0", "EM1", `{"act_power":-120}`), 0, "impossible power"},
		{"shelly://HOST", gen2Responses("pm1:0", "PM1", `{"apower":65535}`), 0, "impossible power"},
		{"shelly://HOST", gen2Responses("switch:0", "Switch", `{"id":0,"output":true}`), 0, "no power meter"},
		{"shelly://HOST?channel=1", gen1Responses("SHEM", `{"emeters":[{"power":1,"is_valid":true},{"power":2,"is_valid":true}]}`), 2, ""},
		{"shelly://HOST", gen1Responses("SHPLG-S", `{"meters":[{"power":0,"is_valid":false}]}`), 0, "no valid reading"},
		{"shelly://HOST", gen1Responses("SHSW-1", `{"meters":[{"power":0,"is_valid":true}]}`), 0, "no power meter"},
		{"shelly://HOST", gen1Responses("SHPLG-S", "401"), 0, "refused"},
		{"shelly://HOST", gen1Responses("SHPLG-S", `{"meters":[{"power":1e30}]}`), 0, "malformed response"},
		{"shelly://HOST", gen1Responses("SHPLG-S", strings.Repeat(" ", 5<<20)), 0, "longer than 4 MiB"},
		{"tasmota://HOST", responses{"/cm": {`{"StatusSNS":{"ENERGY":{"Power":118}}}`}}, 118, ""},
		{"tasmota://HOST?channel=2", responses{"/cm": {`{"StatusSNS":{"ENERGY":{"Power":[118,7.5]}}}`}}, 7.5, ""},
		{"tasmota://HOST?channel=2", responses{"/cm": {`{"StatusSNS":{"ENERGY":{"Power":118}}}`}}, 0, "no power meter on channel 2"},
		{"tasmota://HOST", responses{"/cm": {`{"StatusSNS":{"Time":"2026-03-01T10:00:05"}}`}}, 0, "no power meter"},
		{"tasmota://secret@HOST", responses{"/cm": {"401"}}, 0, "refused"},
		{homeAssistantURL, sensorResponses("5 W@1", "5 W@1", "5 W@1", "0.1184 kW@2"), 118.4, ""},
		{homeAssistantURL, sensorResponses("5 W@1", "unavailable W@2"), 0, "unavailable"},
		{homeAssistantURL, sensorResponses("812 kWh@1"), 0, "kWh"},
		{homeAssistantURL, responses{}, 0, "no entity"},
	} {
		watts, err := devicetest.FirstWatts(t, strings.Replace(c.url, "HOST", devicetest.ServeScript(t, c.responses), 1))
		if watts != c.watts || (err == nil) != (c.expectedError == "") || err != nil && !strings.Contains(err.Error(), c.expectedError) {
			t.Errorf("%s, %.200v: %v W, %v", c.url, c.responses, watts, err)
		}
	}
}

func TestInvalidURLErrorOmitsTheSecret(t *testing.T) {
	for url, expected := range map[string]string{
		"plug.example":                           "scheme://",
		"shelly://admin:hunter2#x@plug.example":  "%23",
		"shelly://admin:12/hunter2@plug.example": "%2F",
		"shelly://admin:hunter2%@plug.example":   "%25",
		"shely://hunter2@plug.example":           "shelly",
		"shelly://plug.example?password=hunter2": "before the host",
		"shelly://plug.example?k=hunter2":        `no option "k"`,
		"shelly://hunter2@plug.example?every=1":  "250ms",
		"shelly://hunter2@":                      "host is missing",
		"pzem://":                                "serial port",
		"pzem:///dev/ttyUSB0?unit=0":             "from 1 to 255",
		"mqtt://me:hunter2@broker.example/a/%23": "wildcards",
		"homeassistant://ha.example/sensor.p":    "token",
	} {
		if _, err := device.Open(url); err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
