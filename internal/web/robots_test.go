package web_test

import (
	"encoding/csv"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// simulateCycles returns clean cycles, followed by cycles in which one stop is shifted by 2 mm.
func simulateCycles(t *testing.T, seed uint64, cleanCount, shiftedCount int) recording.Run {
	script := robotsim.Script{Seed: seed, Start: 1.79e9 + float64(seed)*1e4, CleanCycles: cleanCount}
	if shiftedCount > 0 {
		script.Attack, script.AttackCycles = robotsim.Attack{Kind: robotsim.Offset, Size: 2}, shiftedCount
	}
	recorded, err := robotsim.Record(script)
	testenv.Check(t, err)
	return recorded.Run
}

func TestSuspectPartsAreListedAndTouchUpIsApproved(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	v := signInClient(t, s.URL, s.Token)
	s.AddPushed("arm", recording.Robot)
	if training := s.Train("arm", models.TrainingRequest{Robot: robotsim.ArmName, Runs: []string{s.Record("arm", simulateCycles(t, 1, 30, 0)).ID}}); training.Error != "" {
		t.Fatal(training.Error)
	}
	const partID = "=1+1<b>"
	tagged := simulateCycles(t, 2, 3, 4)
	tagged.Layout.Part = true
	for i := range tagged.Samples {
		values := make([]float64, tagged.Layout.Width())
		copy(values, tagged.Samples[i].Values)
		tagged.Layout.SetTags(values, recording.Tags{Part: partID})
		tagged.Samples[i].Values = values
	}
	shifted := s.Record("arm", tagged)
	testenv.WaitUntil(t, "the parts", func() bool { return strings.Contains(v.get("/runs/"+shifted.ID).body, html.EscapeString(partID)) })
	v.get("/api/v1/runs/"+shifted.ID+"/suspect-parts").expectResponse(t, http.StatusOK, `"causes":["path"]`)
	rows, err := csv.NewReader(strings.NewReader(v.get("/api/v1/runs/" + shifted.ID + "/suspect-parts.csv").body)).ReadAll()
	testenv.Check(t, err)
	if len(rows) != 1+4 || rows[1][0] != "'"+partID {
		t.Errorf("expected the 4 shifted parts as text, got %q", rows)
	}

	v.get("/runs/"+shifted.ID).expectResponse(t, http.StatusOK, "at the second stop")
	stop := regexp.MustCompile(`value="([^"]*Stop 2 at[^"]*)"`).FindStringSubmatch(v.get("/machines/arm/training").body)[1]
	v.post("/machines/arm/touch-up", url.Values{"stop": {html.UnescapeString(stop)}, "run": {shifted.ID}, "note": {"new fixture"}}).expectResponse(t, http.StatusOK, "is adjusted")
	v.get("/audit").expectResponse(t, http.StatusOK, "new fixture")
	expectVerdict := func(seed uint64, cleanCount, shiftedCount int, expected detect.Verdict) {
		t.Helper()
		if run := s.Record("arm", simulateCycles(t, seed, cleanCount, shiftedCount)); run.Assessment.Verdict != expected {
			t.Errorf("seed %d: expected %s, got %+v with %+v", seed, expected, run.Assessment, run.Findings)
		}
	}
	expectVerdict(3, 0, 8, detect.Clean)
	expectVerdict(4, 8, 0, detect.Tampered)

	v.post("/machines/arm/undo", nil).expectResponse(t, http.StatusOK, "undone")
	v.post("/machines/arm/tolerances", url.Values{"tolerance": {"0"}}).expectResponse(t, http.StatusUnprocessableEntity, "out of range")
	v.post("/machines/arm/tolerances", url.Values{"tolerance": {"5"}}).expectResponse(t, http.StatusOK, "is adjusted")
	expectVerdict(5, 4, 4, detect.Clean)
	v.post("/machines/arm/tolerances/delete", nil).expectResponse(t, http.StatusOK, "is adjusted")
	expectVerdict(6, 4, 4, detect.Tampered)
}
