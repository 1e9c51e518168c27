package twin

import (
	"fmt"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/printer/twin/internal/format"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
)

// describe says what training found. Each print's detector must be the held-out one.
func (m *model) describe(prints []*trainingRun) detect.Description {
	description := detect.Description{Quantity: "Power", Unit: "W", LeftOut: []detect.LeftOut{}}
	add := func(applies bool, text string) {
		if applies {
			description.Learned = append(description.Learned, text)
		}
	}
	longest := slices.MaxFunc(prints, func(a, b *trainingRun) int {
		return int(a.detector.Counter.PrintingSeconds - b.detector.Counter.PrintingSeconds)
	}).detector
	bed, nozzle := longest.Thermal.GetHeater(0), longest.Thermal.GetHeater(1)
	add(true, fmt.Sprintf("The meter gives a new value every %.1f s.", longest.Counter.MeterPeriod))
	add(longest.Counter.MeterPeriod > slowMeterSeconds, "The meter is slow, so small or brief changes of power will be missed. One that refreshes every second or two sees more.")
	add(true, fmt.Sprintf("The bed takes about %.0f J for each °C and loses %.1f W for each °C above the room; the nozzle %.0f J and %.2f W.", bed.Capacity, bed.Loss, nozzle.Capacity, nozzle.Loss))
	add(m.Thermal.Curves[0].Rates == [len(m.Thermal.Curves[0].Rates)]float64{}, "No print reported a heat-up from cold, so a sensor that is wrong from the start will be missed.")
	add(m.Config != nil, "The configuration is pinned, and later differences will be named.")
	add(m.Timing == nil, "No print had both a job and reported progress, so the motion limits come from printer.cfg or stay uncertain.")
	if m.Timing != nil && !timing.StatesLimits(m.Config) {
		add(true, describeMotion(&m.Timing.Limits))
	}
	alarmCount, seconds := countAlarms(prints)
	// With no event in a time T, the rate is under 3/T with 95 % confidence.
	const ruleOfThree = 3
	add(alarmCount == 0, fmt.Sprintf("Each print was checked by a model that had not seen it, with no false alarm in %s. That bears out fewer than one in %s; more prints would show a lower rate.",
		format.Duration(seconds), format.Duration(seconds/ruleOfThree)))
	add(alarmCount > 0, fmt.Sprintf("%d of %d prints raised an alert when held out, so the thresholds were raised and no false-alarm rate is known. Check that the prints were clean, and that little else shares the meter.", alarmCount, len(prints)))
	description.Sensitivities = m.poolSensitivities(prints)
	return description
}

// poolSensitivities returns the worst sensitivity of each kind over the prints.
func (m *model) poolSensitivities(prints []*trainingRun) (worst []detect.Sensitivity) {
	for _, run := range prints {
		for _, sensitivity := range run.detector.getSensitivities() {
			index := slices.IndexFunc(worst, func(other detect.Sensitivity) bool { return other.Change == sensitivity.Change })
			if index < 0 {
				worst = append(worst, sensitivity)
			} else if sensitivity.Size > worst[index].Size {
				worst[index] = sensitivity
			}
		}
	}
	return worst
}

func describeMotion(limits *gcode.Limits) string {
	corners := map[gcode.Cornering]string{
		gcode.JunctionDeviation: fmt.Sprintf("a junction deviation of %.2g mm", limits.Deviation),
		gcode.ClassicJerk:       fmt.Sprintf("a jerk of %.2g mm/s", limits.Jerk[0]),
		gcode.SquareCorner:      fmt.Sprintf("a square-corner speed of %.2g mm/s", limits.SquareCornerSpeed),
	}[limits.Cornering]
	return fmt.Sprintf("Where a job sets no limits, the printer accelerates at %.0f mm/s² with %s.", limits.Accel, corners)
}
