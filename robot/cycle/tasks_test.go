package cycle

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// task is a synthetic robot program with a synthetic feed. It shares nothing with package robotsim, and
// has what that lacks: blended corners, waits that vary, optional points and poor sensors.
type task struct {
	points []waypoint
	// acceleration is in mm/s², rate in Hz, and the rest in mm or s.
	acceleration, rate float64
	noise, scatter     float64
	// resolution rounds positions, tick is the controller's update time, and ringing follows each stop.
	resolution, tick, ringing float64
	jitter                    float64
}

type waypoint struct {
	at    point
	speed float64
	// wait is fixed, extraWait is random up to so much, and blend starts the next move early.
	wait, extraWait float64
	blend           bool
	// skip is the chance that a cycle leaves the point out.
	skip float64
}

var sweepFrom, sweepCount = flag.Uint64("from", 0, "first seed of TestHardTasks"), flag.Uint64("tasks", 0, "number of seeds for TestHardTasks")

// Each of the usual seeds tempts a false alert: by passes that keep time badly, a sample on the wrong
// side of a node or turn, one line run at two speeds, or a feed with too little noise.
func TestHardTasks(t *testing.T) {
	testenv.SkipUnlessLong(t)
	seeds := []uint64{3, 24, 43, 81, 93, 140, 262, 364, 371, 386, 413, 497, 547, 1446, 1771}
	if *sweepCount > 0 {
		seeds = nil
		for i := range *sweepCount {
			seeds = append(seeds, *sweepFrom+i)
		}
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			same, other := randomTask(seed), randomTask(seed)
			for r := rand.New(rand.NewPCG(seed, 9)); other.rate == same.rate; {
				other.rate = pickOne(r, 4, 10, 25, 50, 125)
			}
			m, err := Method{}.Train(t.Context(), []recording.Run{same.record(1, []int{6, 12, 25, 50}[seed%4])}, detect.Options{})
			if err != nil && *sweepCount > 0 {
				t.Skip(err)
			}
			testenv.Check(t, err)
			for name, feed := range map[string]task{"same rate": same, "other rate": other} {
				if result := check(t, m, feed.record(2, min(120, int(4000/feed.rate)))); result.Verdict != detect.Clean {
					t.Errorf("%s: %s %+v", name, result.Verdict, result.Alerts)
				}
			}
		})
	}
}

func pickOne(random *rand.Rand, values ...float64) float64 { return values[random.IntN(len(values))] }

func randomTask(seed uint64) task {
	r := rand.New(rand.NewPCG(seed, 7))
	size := pickOne(r, 150, 400, 1200)
	t := task{
		acceleration: size * pickOne(r, 2, 4, 8), rate: pickOne(r, 4, 10, 10, 25, 50, 125),
		noise: pickOne(r, 0, 0.003, 0.02, 0.08), scatter: pickOne(r, 0, 0, 0.02, 0.1),
		resolution: pickOne(r, 1e-4, 1e-4, 0.01, 0.1), tick: pickOne(r, 0, 0, 0.004, 0.012), ringing: pickOne(r, 0, 0, 0.3), jitter: pickOne(r, 0, 0.001, 0.005),
	}
	blends, waits := pickOne(r, 0, 0.3, 1), pickOne(r, 0, 0.4, 0.4, 1)
	for i := range 4 + r.IntN(7) {
		w := waypoint{at: point{500 + size*r.Float64(), size * r.Float64(), size * r.Float64() / 2}, speed: size * pickOne(r, 0.15, 0.4, 0.4, 0.8)}
		if r.Float64() < waits {
			w.wait, w.extraWait = pickOne(r, 0.05, 0.15, 0.3, 0.6, 1.5), pickOne(r, 0, 0, 0, 0.1, 4)
		} else {
			w.blend = r.Float64() < blends
		}
		if i > 1 && r.IntN(4) == 0 {
			// Straight down from the last point, and later back up.
			above := t.points[len(t.points)-1]
			w.at, w.blend, w.wait = above.at, false, max(w.wait, 0.3*waits)
			w.at[2] -= size / 8
			t.points, w = append(t.points, w), waypoint{at: above.at, speed: above.speed, blend: above.blend}
		} else if i == 2 {
			w.skip = pickOne(r, 0, 0, 0.5)
		}
		t.points = append(t.points, w)
	}
	return t
}

// stroke is one straight move. Strokes that overlap in time add up to a blend.
type stroke struct {
	start, ramp, duration float64
	by                    point
}

func (s *stroke) fractionAt(time float64) float64 {
	t, cruise := clamp(time-s.start, 0, s.duration), s.duration-s.ramp
	switch {
	case t < s.ramp:
		return t * t / (2 * s.ramp * cruise)
	case t > cruise:
		return 1 - square(s.duration-t)/(2*s.ramp*cruise)
	}
	return (t - s.ramp/2) / cruise
}

func (t *task) plan(r *rand.Rand, cycles int) (strokes []stroke) {
	at, time := t.points[0].at, r.Float64()
	for i := 1; i <= cycles*len(t.points)+1; i++ {
		w := t.points[i%len(t.points)]
		if r.Float64() < w.skip {
			continue
		}
		w.at.add(t.scatter, &point{r.NormFloat64(), r.NormFloat64(), r.NormFloat64()})
		length := w.at.distance(&at)
		peak := min(w.speed, math.Sqrt(length*t.acceleration))
		s := stroke{time, peak / t.acceleration, length/peak + peak/t.acceleration, w.at.minus(&at)}
		strokes, at, time = append(strokes, s), w.at, time+s.duration+w.wait+w.extraWait*r.Float64()
		if w.blend {
			time -= s.ramp
		}
	}
	return strokes
}

func (t task) record(seed uint64, cycles int) recording.Run {
	r := rand.New(rand.NewPCG(seed, 8))
	strokes, base := t.plan(r, cycles), t.points[0].at
	run := recording.Run{Kind: recording.Robot, Layout: recording.Layout{Position: true}}
	for row := 0.0; strokes[len(strokes)-1].start > row/t.rate; row++ {
		time := row/t.rate + min(t.jitter, 0.2/t.rate)*clamp(r.NormFloat64(), -2.4, 2.4)
		if t.tick > 0 {
			time = math.Floor(time/t.tick) * t.tick
		}
		at := base
		for i := 0; i < len(strokes) && strokes[i].start < time; i++ {
			s := &strokes[i]
			at.add(s.fractionAt(time), &s.by)
			if since := time - s.start - s.duration; since > 0 {
				at.add(t.ringing/s.by.norm()*math.Exp(-since/0.08)*math.Sin(60*since), &s.by)
			}
		}
		if s := &strokes[0]; time > s.start+s.duration+1 {
			base.add(1, &s.by)
			strokes = strokes[1:]
		}
		values := mapSlice(at[:3], func(value float64) float64 {
			return math.Round((value+t.noise*r.NormFloat64())/t.resolution) * t.resolution
		})
		run.Samples = append(run.Samples, recording.Sample{Time: 1.7e9 + row/t.rate, Source: recording.Arm, Values: values})
	}
	return run
}
