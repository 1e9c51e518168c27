package capture

import (
	"math"
	"math/bits"

	"github.com/tellwatt/tellwatt/recording"
)

const (
	// Power is judged by its means over windows of this many seconds.
	windowSeconds = 10
	// workWatts above the idle level is less than the smallest printer needs to melt plastic and move.
	workWatts = 20
	// A steady load of up to maxIdleWatts becomes the idle level. A greater one is a bed heating up.
	maxIdleWatts = 150
	// Under offWatts the printer is switched off, which says nothing of how it idles.
	offWatts = 3
)

// claim is how much of a printer's power its host accounts for.
type claim int

const (
	hostSilent claim = iota
	heatersOff
	// nozzleHot is a nozzle at a printing temperature, and warming any milder heating.
	nozzleHot
	warming
	printing
)

// gracePeriods holds how long each claim explains work with no print, and the explanation to give after that.
var gracePeriods = [printing]struct {
	seconds     float64
	explanation string
}{
	hostSilent: {240, "its host does not answer"},
	heatersOff: {240, "its host says that it is idle, with its heaters off"},
	nozzleHot:  {900, "its host has shown a hot nozzle and no print for 15 minutes"},
	warming:    {5400, "its host has shown heating and no print for 90 minutes"},
}

// workDetector finds work in a printer's power alone. A lamp or a high idle level is one steady step;
// work falls back after its heat-up, and never settles.
type workDetector struct {
	idle float64
	// The window that is being filled.
	windowStart, sum, count float64
	// recent holds the last means, newest first.
	recent [3]float64
	workInterval
}

// workInterval is an interval of power above the idle level. Its since is 0 if there is none.
type workInterval struct {
	since, last float64
	// low and high span its means, without those at its edges.
	low, high float64
	// changeBits has a bit for each window, newest lowest, that is set if the power changed.
	changeBits uint64
	windows    int
	// secondsByClaim counts its seconds under each claim since the last print.
	secondsByClaim [printing]float64
}

// resume restores work that was in progress when the last process stopped.
func (w *workDetector) resume(now float64) {
	w.workInterval = workInterval{since: now, last: now, high: workWatts}
}

func (w *workDetector) add(sample *recording.Sample, claimed claim) {
	const maxWindowSeconds = 60
	if length := sample.Time - w.windowStart; length >= windowSeconds {
		if w.count > 0 {
			w.processWindow(w.sum/w.count, min(length, maxWindowSeconds), claimed)
		}
		w.windowStart, w.sum, w.count = sample.Time, 0, 0
	}
	if sample.Source == recording.Meter {
		w.sum += sample.Watts
		w.count++
	}
	if w.since > 0 && sample.Time-w.last > hostTimeoutSeconds {
		w.workInterval = workInterval{}
	}
}

func (w *workDetector) processWindow(mean, seconds float64, claimed claim) {
	before := w.recent
	w.recent = [...]float64{mean, before[0], before[1]}
	lowest := min(mean, before[0], before[1])
	if lowest > offWatts {
		w.idle = min(w.idle, max(mean, before[0], before[1]))
	}
	if mean < w.idle+workWatts {
		if w.windowStart-w.last > idleTimeoutSeconds {
			w.workInterval = workInterval{}
		}
		return
	}
	if w.since == 0 {
		w.workInterval = workInterval{since: w.windowStart, low: math.Inf(1)}
	}
	w.last, w.changeBits = w.windowStart+seconds, w.changeBits<<1
	if w.windows++; lowest >= w.idle+workWatts {
		w.low, w.high = min(w.low, before[0]), max(w.high, before[0])
		const noiseWatts, noiseFraction = 2, 0.01
		if math.Abs(mean-before[0]) > max(noiseWatts, noiseFraction*mean) {
			w.changeBits |= 1
		}
	}
	if claimed == printing {
		clear(w.secondsByClaim[:])
		return
	}
	if w.secondsByClaim[claimed] += seconds; claimed <= heatersOff && mean <= maxIdleWatts && w.isSteady() {
		w.idle, w.workInterval = mean, workInterval{}
	}
}

func (s *workInterval) hasHeatUp() bool { return s.high-s.low >= workWatts }

// isSteady reports whether the power has had no heat-up in 3 minutes, or has hardly moved for 10.
func (s *workInterval) isSteady() bool {
	return !s.hasHeatUp() && s.windows >= 180/windowSeconds || s.windows >= 64 && bits.OnesCount64(s.changeBits) <= 2
}

// explainUnannounced returns why the work needs a run of its own, or "".
func (s *workInterval) explainUnannounced(claimed claim) (explanation string) {
	const lastFourMinutes, minChangeCount = 1<<(240/windowSeconds) - 1, 5
	if claimed == printing || s.secondsByClaim[claimed] < gracePeriods[claimed].seconds || !s.hasHeatUp() || bits.OnesCount64(s.changeBits&lastFourMinutes) < minChangeCount {
		return ""
	}
	return gracePeriods[claimed].explanation
}
