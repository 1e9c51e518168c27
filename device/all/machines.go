package all

import (
	// Each driver of a printer host or a robot registers itself and its fake.
	_ "github.com/tellwatt/tellwatt/device/bambu"
	_ "github.com/tellwatt/tellwatt/device/egm"
	_ "github.com/tellwatt/tellwatt/device/marlin"
	_ "github.com/tellwatt/tellwatt/device/moonraker"
	_ "github.com/tellwatt/tellwatt/device/mtconnect"
	_ "github.com/tellwatt/tellwatt/device/octoprint"
	_ "github.com/tellwatt/tellwatt/device/opcua"
	_ "github.com/tellwatt/tellwatt/device/prusalink"
	_ "github.com/tellwatt/tellwatt/device/rows"
	_ "github.com/tellwatt/tellwatt/device/rsi"
	_ "github.com/tellwatt/tellwatt/device/rtde"
	_ "github.com/tellwatt/tellwatt/device/rws"
)
