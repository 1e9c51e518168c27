package model_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func ExampleTrain() {
	clean, _ := robotsim.Record(robotsim.Script{CleanCycles: 30})
	moved, _ := robotsim.Record(robotsim.Script{CleanCycles: 5, Attack: robotsim.Attack{Kind: robotsim.Offset, Size: 2}, AttackCycles: 3})
	trained, err := model.Train(context.Background(), []recording.Run{clean.Run}, model.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := detect.CheckRun(trained, moved.Run)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(trained.Method, result.Verdict, result.Alerts[0].Cause)
	// Output: cycle tampered path
}

func simulateShortRuns(t testing.TB) map[recording.Kind]recording.Run {
	t.Helper()
	printed, printErr := printsim.Record(printsim.Config{Part: printsim.Part{Minutes: 4}, Seed: 1})
	cycles, err := robotsim.Record(robotsim.Script{CleanCycles: 8})
	if printErr != nil || err != nil {
		t.Fatal(printErr, err)
	}
	return map[recording.Kind]recording.Run{recording.Printer: printed.Run, recording.Robot: cycles.Run}
}

func trainEachMethod(t testing.TB, runs map[recording.Kind]recording.Run) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for kind, run := range runs {
		for _, method := range model.MethodNames(kind) {
			trained, err := model.Train(t.Context(), []recording.Run{run}, model.Settings{Method: method})
			if err == nil {
				files[method], err = trained.Marshal()
			}
			if err != nil {
				t.Fatal(method, err)
			}
		}
	}
	return files
}

// exerciseModel does all that a command does with a model, none of which may panic or hang.
func exerciseModel(data []byte, runs map[recording.Kind]recording.Run) {
	if file, err := model.Unmarshal(data); err == nil {
		file.Describe()
		_, _ = detect.CheckRun(file, runs[file.Kind])
	}
}

func TestModelFiles(t *testing.T) {
	testenv.SkipUnlessLong(t)
	runs := simulateShortRuns(t)
	token := regexp.MustCompile(`"\w+":(-?[\d.e+-]+|\[[^\[\]]*\]|\{[^{}]*\}|"[^"]*"|true|false)`)
	for method, data := range trainEachMethod(t, runs) {
		t.Run(method+" is saved and loaded whole", func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "saved.model")
			file, err := model.Unmarshal(data)
			if err == nil {
				err = file.Save(path)
			}
			if saved, _ := os.ReadFile(path); err != nil || string(saved) != string(data) {
				t.Errorf("the file changed (%v)", err)
			}
		})
		t.Run(method+" with one field corrupted is refused or harmless", rapid.MakeCheck(func(t *rapid.T) {
			at := rapid.SampledFrom(token.FindAllSubmatchIndex(data, -1)).Draw(t, "field")
			value := rapid.SampledFrom([]string{"0", "-1", "2147483647", "1e300", "1e-300", "null", "[]", "[0]", "{}", `""`}).Draw(t, "value")
			t.Logf("%.60s becomes %s", data[at[0]:at[1]], value)
			exerciseModel(fmt.Appendf(nil, "%s%s%s", data[:at[2]], value, data[at[3]:]), runs)
		}))
	}
}

func FuzzModelFile(f *testing.F) {
	runs := simulateShortRuns(f)
	for _, data := range trainEachMethod(f, runs) {
		f.Add(data)
	}
	f.Fuzz(func(_ *testing.T, data []byte) { exerciseModel(data, runs) })
}
