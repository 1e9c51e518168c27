package twin_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

// The target is under 2 s.
func BenchmarkTrainOnNinePrints(b *testing.B) {
	runs := loadShared(b, "ender5").training
	for b.Loop() {
		trainModel(b, runs...)
	}
}

// The target for two hours is under 0.1 s and 50 MB. The time includes laying out the job.
func BenchmarkCheck(b *testing.B) {
	r := getTrainedPrinter(b, "marlin")
	for _, minutes := range []float64{10, 120, 1200} {
		run := r.record(printsim.Config{Part: printsim.Part{Shape: printsim.Cylinder, Minutes: minutes}}).Run
		b.Run(fmt.Sprint(minutes, "min"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				runtime.GC() // Or the last round's timeline would be shared.
				b.StartTimer()
				checkRun(b, r.model, run)
			}
		})
	}
}

func BenchmarkSave(b *testing.B) {
	r := getTrainedPrinter(b, "marlin")
	run := r.runs[0]
	monitor := testenv.Must(detect.NewMonitor(r.model, "", run.Header))
	for i := range run.Samples[:len(run.Samples)*3/4] {
		testenv.Must(monitor.Observe(&run.Samples[i]))
	}
	for b.Loop() {
		testenv.Must(monitor.Save())
	}
	b.ReportMetric(float64(len(testenv.Must(monitor.Save()))), "bytes")
}
