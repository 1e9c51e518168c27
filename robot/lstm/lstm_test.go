package lstm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/robot/internal/robottest"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

var (
	circles     = robotsim.Config{Task: robotsim.Circles, Feed: robotsim.Position}
	wrongCircle = robotsim.Attack{Kind: robotsim.Logic, Size: 50}
	quick       = Method{Window: 6, Batches: 300}
)

func TestContract(t *testing.T) {
	detecttest.Contract(t, quick, robottest.Clean(circles, 40), robottest.RecordAttack(circles, wrongCircle).Run)
}

func TestInputSignalDecidesWhatIsRight(t *testing.T) {
	testenv.SkipUnlessLong(t)
	model := robottest.Train(t, quick, robottest.Clean(circles, 80))
	robottest.ExpectCaught(t, model, robottest.RecordAttack(circles, wrongCircle), 0.5)

	// The signal is given only when it changes, and not at first.
	run, last := robottest.RecordAttack(circles, robotsim.Attack{}).Run, math.NaN()
	for i, sample := range run.Samples {
		if i < 10 || sample.Values[3] == last {
			sample.Values[3] = math.NaN()
		} else {
			last = sample.Values[3]
		}
	}
	robottest.ExpectVerdict(t, model, run, detect.Clean)

	if _, err := model.Start(robottest.Clean(robotsim.Config{Feed: robotsim.Position}, 1)[0].Header); err == nil {
		t.Error("a recording without the signal was taken")
	}
}

func TestBadSettingsAndCancellingEndTraining(t *testing.T) {
	runs := robottest.Clean(circles, 10)
	for _, method := range []Method{{Units: 20}, {Window: -1}, {Window: 900}, {Batches: -1}, {Axes: 4}} {
		if _, err := method.Train(t.Context(), runs, detect.Options{}); err == nil {
			t.Errorf("%+v was taken", method)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (Method{}).Train(ctx, runs, detect.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func Example() {
	config := robotsim.Config{Task: robotsim.Circles, Feed: robotsim.Position}
	model := testenv.Must(Method{Window: 6, Batches: 300}.Train(context.Background(), robottest.Clean(config, 80), detect.Options{}))
	run := robottest.RecordAttack(config, robotsim.Attack{Kind: robotsim.Logic, Size: 50})
	fmt.Println(testenv.Must(detect.CheckRun(model, run.Run)).Verdict)
	// Output: tampered
}

func TestPanicInTrainingBecomesAnError(t *testing.T) {
	options := detect.Options{Progress: func(stage string, done, _ int) {
		if stage == "training networks" && done > 0 {
			panic("broken callback")
		}
	}}
	if _, err := (Method{Batches: 1}).Train(t.Context(), robottest.Clean(robotsim.Config{}, 4), options); err == nil || !strings.Contains(err.Error(), "broken callback") {
		t.Errorf("err = %v", err)
	}
}
