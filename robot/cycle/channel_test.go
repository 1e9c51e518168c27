package cycle

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func keepChannels(run recording.Run) recording.Run {
	first := run.Layout.Width() - len(run.Layout.Channels)
	run.Layout = recording.Layout{Channels: run.Layout.Channels}
	return editSamples(run, func(_ int, sample *recording.Sample) { sample.Values = sample.Values[first:] })
}

func TestChannelsAlone(t *testing.T) {
	testenv.SkipUnlessLong(t)
	config := robotsim.Config{Feed: robotsim.Position, Channel: true}
	training := keepChannels(simulate(t, config, 1, 40))
	m := train(t, Method{}, training)
	for _, config.Rate = range []float64{4, 100, 10} {
		if cycles := len(expectClean(t, m, keepChannels(simulate(t, config, 2, 200))).Cycles); cycles < 199 || cycles > 202 {
			t.Errorf("found %d cycles in 200 at %v Hz", cycles, config.Rate)
		}
	}
	run := keepChannels(simulate(t, config, 2, 20))
	idle := editSamples(run, func(row int, sample *recording.Sample) {
		if row > 400 && row < 1000 {
			sample.Values[0] = 0
		}
	})
	if result := expectClean(t, m, idle); !hasNotice(result, "idle") {
		t.Errorf("no notice of standing idle in %+v", result.Notices)
	}
	tampered := keepChannels(recordAttack(t, config, robotsim.Attack{Kind: robotsim.Current, Size: -15}))
	if alert := expectAlert(t, check(t, m, tampered), detect.Channel); !strings.Contains(alert.Message, "too low") {
		t.Errorf("the alert is %+v", alert)
	}
	detecttest.Contract(t, Method{}, []recording.Run{training}, tampered)

	random := rand.New(rand.NewPCG(1, 1))
	noise := editSamples(training, func(_ int, sample *recording.Sample) { sample.Values[0] = random.NormFloat64() })
	if _, err := (Method{}).Train(t.Context(), []recording.Run{noise}, detect.Options{}); err == nil {
		t.Error("noise was learned as a task")
	}
}

// The UR3's log has no joint angles. The model learns from its first third, less the labelled rows.
func TestCobotOps(t *testing.T) {
	testenv.SkipUnlessLong(t)
	channels := []string{"Tool_current"}
	for _, joint := range "012345" {
		channels = append(channels, "Current_J"+string(joint), "Speed_J"+string(joint))
	}
	path := testenv.Shared(t, "robots", "ur3-cobotops", "cobot_dataset_02052023.csv.gz")
	labelled, err := fileio.Load(path, fileio.Options{Channels: append(channels, "Robot_ProtectiveStop", "grip_lost")})
	testenv.Check(t, err)
	run := editSamples(labelled, func(_ int, sample *recording.Sample) { sample.Values = sample.Values[:len(channels)] })
	run.Layout.Channels = channels
	label := func(row, which int) bool { return labelled.Samples[row].Values[len(channels)+which] == 1 }
	split := len(run.Samples) / 3
	m := train(t, Method{}, editSamples(withSamples(run, run.Samples[:split]), func(row int, sample *recording.Sample) {
		if sample.State = recording.Running; label(row, 0) || label(row, 1) {
			sample.State = recording.Stopped
		}
	}))
	result := check(t, m, withSamples(run, run.Samples[split:]))
	if t.Log(m.Describe().Learned[0]); len(result.Alerts) > 0 {
		t.Errorf("a robot that was not tampered with raises %+v", result.Alerts)
	}
	idle := slices.DeleteFunc(result.Notices, func(n detect.Notice) bool { return n.Kind != "idle" })
	for which, name := range []string{"protective stops", "lost grips"} {
		var events, found int
		for row := split; row < len(run.Samples); row++ {
			if start := run.Samples[row].Time; label(row, which) && !label(row-1, which) && !label(row-2, which) {
				if events++; slices.ContainsFunc(idle, func(n detect.Notice) bool { return n.Time > start-5 && n.Time < start+25 }) {
					found++
				}
			}
		}
		t.Logf("%d of %d %s are among %d notices of standing idle", found, events, name, len(idle))
		if which == 0 && found < events/4 {
			t.Fail()
		}
	}
}
