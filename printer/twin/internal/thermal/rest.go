package thermal

import (
	"fmt"
	"math"

	"github.com/tellwatt/tellwatt/detect"
)

// restTest checks the nozzle's sensor before its heater comes on. A nozzle that is truly much
// warmer than a cold bed is cooling, so one that reads so and stays level has an offset.
type restTest struct {
	Done bool
	// Celsius is the reading LevelSeconds ago, since when it has stayed level, in a rest of Seconds.
	Celsius, LevelSeconds, Seconds float64
	// Excess is the nozzle's reading over the bed's, and IsFine says that it resolves fractions of a degree.
	Excess float64
	IsFine bool
}

func (t *restTest) observe(f *frameContext) {
	// A hot end cools with a time constant of a few minutes, far under maxTimeConstant.
	const minExcess, maxTimeConstant, minLevelSeconds, minLevelFraction, jumpKelvin = 20, 1000, 4, 0.5, 5
	celsius := f.Nozzle.Temperature
	if t.Done || math.IsNaN(celsius+f.Bed.Temperature+f.Nozzle.Target) {
		return
	}
	if t.Done = f.Nozzle.Target > 0; t.Done {
		if t.IsFine && t.Excess > minExcess && t.LevelSeconds >= max(minLevelSeconds, minLevelFraction*t.Seconds) {
			f.step.Alerts = append(f.step.Alerts, detect.Alert{Since: f.Time - t.Seconds, Cause: detect.Nozzle, Size: -math.Round(t.Excess), Unit: "°C", Claimed: true, Message: fmt.Sprintf(
				"At rest the nozzle read %.0f °C more than the cold bed and did not cool: its sensor reads too high by about that much. This rests on what the printer reports.", t.Excess)})
		}
		return
	}
	if t.Excess = celsius - f.Bed.Temperature; f.Bed.Temperature > maxColdCelsius {
		t.Excess = 0
	}
	t.Seconds, t.LevelSeconds, t.IsFine = t.Seconds+dt, t.LevelSeconds+dt, t.IsFine || celsius != math.Round(celsius) && f.Bed.Temperature != math.Round(f.Bed.Temperature)
	if change := math.Abs(celsius - t.Celsius); change > t.Excess*max(t.LevelSeconds, minLevelSeconds)/maxTimeConstant {
		if t.Celsius, t.LevelSeconds = celsius, 0; change > jumpKelvin {
			t.Seconds = 0
		}
	}
}
