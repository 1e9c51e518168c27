// Package all registers every driver and its fake.
package all

import (
	// Each registers itself.
	_ "github.com/tellwatt/tellwatt/device/homeassistant"
	_ "github.com/tellwatt/tellwatt/device/modbus"
	_ "github.com/tellwatt/tellwatt/device/mqttmeter"
	_ "github.com/tellwatt/tellwatt/device/shelly"
	_ "github.com/tellwatt/tellwatt/device/tasmota"
)
