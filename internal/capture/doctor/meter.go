package doctor

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/stats"
)

// slowRefresh is the time between a meter's values past which small changes take much longer to show.
const slowRefresh = 3.5

const reversedMeterAdvice = "If the power is negative, reverse the current clamp, or swap the meter's line and load."

var refreshAdvice = map[string]string{
	"mqtt": "Shorten the reporting interval (ESPHome: update_interval: 1s; Zigbee2MQTT: the device's Reporting tab). " +
		"Poll a Tasmota or Shelly directly, with tasmota:// or shelly://.",
	"homeassistant": "Home Assistant is never faster than the plug. Poll the plug directly if it is a Shelly or runs Tasmota.",
}

func (p deviceChecker) checkMeter() {
	powers, arrivals := filterReadings[device.Power](p.observations)
	var watts, changes, offsets []float64
	for i, power := range powers {
		if watts = append(watts, power.Watts); i > 0 && power.Watts != watts[i-1] {
			changes = append(changes, arrivals[i])
		}
		if power.Clock > 0 {
			offsets = append(offsets, power.Clock-arrivals[i])
		}
	}
	p.measureRate(arrivals)
	p.checkGaps(computeIntervals(arrivals), 2)
	p.checkClock(offsets)
	p.checkRefresh(changes, slices.Max(watts))
	switch {
	case stats.Quantile(watts, 0.5) < -1:
		p.addFinding(Problem, Power, reversedMeterAdvice, "It reads %.0f W, below zero.", stats.Quantile(watts, 0.5))
	case slices.Max(watts) <= 0:
		p.addFinding(Warning, Power, "Switch the printer on, and check the plug's relay and the option channel.", "It reads 0 W.")
	case !slices.ContainsFunc(watts, func(value float64) bool { return value != math.Round(value) }) && strings.HasPrefix(p.Name, "tasmota:"):
		p.addFinding(Note, Power, "Run WattRes 1 in its console.", "It gives whole watts only.")
	}
}

func (p deviceChecker) checkRefresh(changes []float64, maxWatts float64) {
	const minChangeCount, workingWatts = 3, 30
	scheme, _, _ := strings.Cut(p.Name, ":")
	advice := cmp.Or(refreshAdvice[scheme], "A meter that refreshes every second shows smaller changes sooner.")
	if len(changes) >= minChangeCount {
		p.Refresh = stats.Quantile(computeIntervals(changes), 0.5)
	}
	switch {
	case p.Refresh == 0 && maxWatts > workingWatts:
		p.addFinding(Warning, Rate, advice, "It changed only %d times under load, so it is slow or frozen.", len(changes))
	case p.Refresh == 0:
		p.addFinding(Note, Rate, "Try again while the printer heats.", "The load was too steady to show how often it refreshes.")
	case p.Refresh > slowRefresh && maxWatts > workingWatts:
		p.addFinding(Warning, Rate, advice, "It gives a new value only every %.0f s.", p.Refresh)
	case p.Refresh <= slowRefresh:
		p.addFinding(Good, Rate, "", "It gives a new value every %.1f s.", p.Refresh)
	}
}
