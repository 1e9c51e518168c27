package c2en_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/printer/c2en"
	"github.com/tellwatt/tellwatt/recording"
)

// syntheticPrint is a printer that draws steady power and has no acceleration.
type syntheticPrint struct {
	seed  uint64
	moves int
	// watts is 100 if zero, and extra is added from half way on.
	watts, extra float64
	// pause is the length of a stop half way, which is announced or not.
	pause    float64
	announce bool
}

const queueDepth = 5

func (p syntheticPrint) run() recording.Run {
	random := rand.New(rand.NewPCG(p.seed, 0))
	run := recording.Run{Kind: recording.Printer}
	report := func(time float64, line int, state recording.State) {
		sample := recording.Sample{Time: time, Source: recording.Host, State: state, Report: recording.EmptyReport()}
		sample.Report.Line = line
		run.Samples = append(run.Samples, sample)
	}
	text, ends := []byte("G91\n"), []float64{1}
	for i := range p.moves {
		length := float64(5 + random.IntN(20))
		text = fmt.Appendf(text, "G1 X%g E1 F3000\n", length)
		start, acknowledged := ends[i], ends[max(i+1-queueDepth, 0)]
		if half := p.moves / 2; p.pause > 0 && i >= half && i < half+queueDepth {
			// The queue ran empty, and fills at once.
			acknowledged = ends[half] + p.pause
			start = max(start, acknowledged)
			if p.announce && i == half {
				report(ends[half], 0, recording.Paused)
				report(acknowledged, 0, recording.Running)
			}
		}
		ends = append(ends, start+length/50)
		report(acknowledged, i+2, recording.Unannounced)
	}
	for time := 0.0; time < ends[p.moves]; time += 0.25 {
		watts := cmp.Or(p.watts, 100) * (1 + random.NormFloat64()/50)
		if time > ends[p.moves/2] {
			watts += p.extra
		}
		run.Samples = append(run.Samples, recording.Sample{Time: time, Source: recording.Meter, Watts: watts})
	}
	slices.SortStableFunc(run.Samples, func(a, b recording.Sample) int { return cmp.Compare(a.Time, b.Time) })
	run.Job, _ = gcode.FromBytes(text, gcode.Options{})
	return run
}

var (
	shortTraining = c2en.Method{Epochs: 12}
	training      = []recording.Run{syntheticPrint{seed: 1, moves: 1000}.run()}
	trained       = sync.OnceValues(func() (detect.Model, error) {
		return shortTraining.Train(context.Background(), training, detect.Options{})
	})
)

func trainedModel(t *testing.T) *c2en.Model {
	t.Helper()
	model, err := trained()
	if err != nil {
		t.Fatal(err)
	}
	return model.(*c2en.Model)
}

func check(t *testing.T, model detect.Model, run recording.Run) detect.Result {
	t.Helper()
	result, err := detect.CheckRun(model, run)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestContract(t *testing.T) {
	detecttest.Contract(t, shortTraining, training, syntheticPrint{seed: 2, moves: 400, extra: 15}.run())
}

func TestShiftIsFitted(t *testing.T) {
	if shift := trainedModel(t).Shift; shift != queueDepth {
		t.Errorf("the shift is %d, expected %d", shift, queueDepth)
	}
}

func TestVerdicts(t *testing.T) {
	clean := syntheticPrint{seed: 2, moves: 400}.run()
	without := func(source recording.Source, from, to float64) recording.Run {
		run := clean
		run.Samples = slices.DeleteFunc(slices.Clone(run.Samples), func(s recording.Sample) bool {
			return s.Source == source && s.Time >= from && s.Time < to
		})
		return run
	}
	noJob, otherCopy, cancelled := clean, clean, clean
	noJob.Job, otherCopy.HostJob = nil, training[0].Job
	last := len(clean.Samples) * 9 / 10
	stop := recording.Sample{Time: clean.Samples[last].Time, Source: recording.Host, State: recording.Stopped, Report: recording.EmptyReport()}
	cancelled.Samples = append(clean.Samples[:last:last], stop)
	for name, c := range map[string]struct {
		run     recording.Run
		verdict detect.Verdict
		cause   detect.Cause
		notices int
	}{
		"clean":           {run: clean, verdict: detect.Clean},
		"more power":      {syntheticPrint{seed: 2, moves: 400, extra: 15}.run(), detect.Tampered, detect.Power, 0},
		"silent pause":    {syntheticPrint{seed: 2, moves: 400, pause: 30}.run(), detect.Tampered, detect.Power, 0},
		"announced pause": {run: syntheticPrint{seed: 2, moves: 400, pause: 30, announce: true}.run(), verdict: detect.Clean, notices: 1},
		"cancelled":       {run: cancelled, verdict: detect.Inconclusive, notices: 1},
		"short meter gap": {run: without(recording.Meter, 40, 50), verdict: detect.Clean},
		"short host gap":  {run: without(recording.Host, 40, 50), verdict: detect.Clean},
		"long meter gap":  {run: without(recording.Meter, 40, 90), verdict: detect.Inconclusive},
		"late start":      {run: without(recording.Host, 0, 60), verdict: detect.Inconclusive},
		"no meter":        {run: without(recording.Meter, 0, math.Inf(1)), verdict: detect.Inconclusive},
		"no progress":     {run: without(recording.Host, 0, math.Inf(1)), verdict: detect.Inconclusive},
		"no job":          {run: noJob, verdict: detect.Inconclusive},
		"other host copy": {otherCopy, detect.Tampered, detect.Job, 0},
	} {
		result := check(t, trainedModel(t), c.run)
		oneAlert := len(result.Alerts) == 1 && result.Alerts[0].Cause == c.cause
		if result.Verdict != c.verdict || c.cause != "" && !oneAlert || len(result.Notices) != c.notices {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestScalesToAnotherPrinter(t *testing.T) {
	base, other := trainedModel(t), syntheticPrint{seed: 3, moves: 400, watts: 60}.run()
	adapted, err := c2en.Method{}.Train(t.Context(), []recording.Run{syntheticPrint{seed: 4, moves: 150, watts: 60}.run()}, detect.Options{From: base})
	if err != nil {
		t.Fatal(err)
	}
	if factor := adapted.(*c2en.Model).Adapted; math.Abs(factor-0.6) > 0.01 {
		t.Errorf("scaled by %g, expected 0.6", factor)
	}
	if before, after := check(t, base, other).Verdict, check(t, adapted, other).Verdict; before != detect.Tampered || after != detect.Clean {
		t.Errorf("the other printer is %s before scaling and %s after", before, after)
	}
}

func TestOptionsChangeTheTimeToDetect(t *testing.T) {
	firstAlert := func(method c2en.Method) float64 {
		model, err := method.Train(t.Context(), training, detect.Options{From: trainedModel(t)})
		if err != nil {
			t.Fatal(err)
		}
		return check(t, model, syntheticPrint{seed: 2, moves: 400, extra: 8}.run()).Alerts[0].Time
	}
	paper := firstAlert(c2en.Method{})
	for _, fasterMethod := range []c2en.Method{{Window: 10}, {Weighting: c2en.Linear}, {Weighting: c2en.Exponential}, {K: new(1.2)}} {
		if time := firstAlert(fasterMethod); time >= paper {
			t.Errorf("%+v alerts at %g, and the paper's settings at %g", fasterMethod, time, paper)
		}
	}
}

func TestTrainingErrors(t *testing.T) {
	noJob, noSamples := training[0], training[0]
	noJob.Job, noSamples.Samples = nil, nil
	for expected, c := range map[string]struct {
		method c2en.Method
		run    recording.Run
	}{
		"too little training data": {run: syntheticPrint{moves: 200}.run()},
		"needs the print's job":    {run: noJob},
		"no command could be":      {run: noSamples},
		"printers only":            {run: recording.Run{Header: recording.Header{Kind: recording.Robot}}},
		"window must be":           {c2en.Method{Window: -1}, training[0]},
		"k must be":                {c2en.Method{K: new(math.NaN())}, training[0]},
		"not a weighting":          {c2en.Method{Weighting: "cubic"}, training[0]},
	} {
		if _, err := c.method.Train(t.Context(), []recording.Run{c.run}, detect.Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error is %v, expected %q", err, expected)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := shortTraining.Train(ctx, training, detect.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled training gave %v", err)
	}
}

func TestDecodeRejectsInvalidModels(t *testing.T) {
	for i, corrupt := range []func(*c2en.Model){
		func(m *c2en.Model) { m.Shift = -1 },
		func(m *c2en.Model) { m.Window = 1 << 30 },
		func(m *c2en.Model) { m.MAE = 0 },
		func(m *c2en.Model) { m.MaxGap = 0 },
		func(m *c2en.Model) { m.StdDev[3] = 0 },
		func(m *c2en.Model) { m.Network.Weights = m.Network.Weights[1:] },
		func(m *c2en.Model) { m.Network.Sizes = []int{644, 1} },
	} {
		model := *trainedModel(t)
		corrupt(&model)
		stored, _ := json.Marshal(model)
		if _, err := shortTraining.Decode(stored); err == nil {
			t.Errorf("corrupt model %d was accepted", i)
		}
	}
}

func TestDecodeRefusesUnknownAndMissingKeys(t *testing.T) {
	stored, _ := json.Marshal(trainedModel(t))
	for replacement, expected := range map[string]string{`"shift":5,"offset":5,`: "offset", ``: `"/shift" is missing`} {
		_, err := shortTraining.Decode([]byte(strings.Replace(string(stored), `"shift":5,`, replacement, 1)))
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error is %v, expected %s", err, expected)
		}
	}
}

func ExampleMethod() {
	model, _ := c2en.Method{Epochs: 12}.Train(context.Background(), training, detect.Options{})
	result, _ := detect.CheckRun(model, syntheticPrint{seed: 2, moves: 400, extra: 15}.run())
	fmt.Println(result.Verdict, result.Alerts[0].Cause)
	// Output: tampered power
}
