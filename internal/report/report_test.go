package report

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func checked(t *testing.T, name string, heights ...float64) Report {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.csv")
	if err := fileio.Write(path, detecttest.Heights(heights...)); err != nil {
		t.Fatal(err)
	}
	source, err := fileio.Open(path, fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r, err := Check(t.Context(), &model.File{Kind: recording.Robot, Method: "limit", Model: detecttest.Limit{Highest: 10}}, name, source)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAnAlertIsExplainedAndNamesStayText(t *testing.T) {
	r := checked(t, "<img src=x>", 9, 9, 12)
	r.Result.Alerts[0].Message += "<script>\x1b[2J"
	html, err := r.HTML()
	if err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{"The tool went too high.", "What to do", "Began at 2.0 s", "own controller", "100 %"} {
		if !strings.Contains(string(html), expected) || !strings.Contains(r.Text(), expected) {
			t.Errorf("the page or the text lacks %q", expected)
		}
	}
	for _, unexpected := range []string{"<img", "<script", "<link", "ZgotmplZ"} {
		if strings.Contains(string(html), unexpected) {
			t.Errorf("the page has %q", unexpected)
		}
	}
	if strings.Contains(r.Text(), "\x1b") {
		t.Error("the text has an escape character")
	}
}

func TestALongRunGivesASmallPageThatKeepsItsPeak(t *testing.T) {
	heights := make([]float64, 100_000)
	for i := range heights {
		heights[i] = 9 + float64(i%500/499)*2
	}
	heights[777] = 25
	r := checked(t, "long", heights...)
	html, err := r.HTML()
	if err != nil || len(html) > 300_000 || !strings.Contains(string(html), "181 more alerts") {
		t.Errorf("%d bytes, %v", len(html), err)
	}
	readings, peak := 0, 0.0
	for _, b := range r.Trace.buckets {
		readings, peak = readings+b.readings, max(peak, b.peak)
	}
	if readings != len(heights)+1 || peak < 2.4 {
		t.Errorf("the overview holds %d readings with a peak of %g", readings, peak)
	}
}

func TestPrinterAlertIsLocatedOnThePart(t *testing.T) {
	job, err := gcode.FromBytes([]byte("M83\nG1 Z0.2 F600\nG1 X20 E1\nG1 Y10 E1\nG1 Z0.4\nG1 X0 E1\nG1 Y0 E1\n"), gcode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	figures, err := PartFigures(job, 7)
	if err != nil || len(figures) != 2 || !strings.HasPrefix(figures[0].Caption, "Layer 2 from above, 20 × 10 mm") {
		t.Errorf("%+v, %v", figures, err)
	}
}

func TestEveryCauseHasText(t *testing.T) {
	for cause := range strings.FieldsSeq("bed nozzle fan timing extrusion job power path speed sequence logic channel replay") {
		if Title(detect.Cause(cause)) == "" || Advice(detect.Cause(cause)) == "" {
			t.Errorf("%s has no title or advice", cause)
		}
	}
}

func TestARobotsOffsetGetsACloseUp(t *testing.T) {
	learned := [][]detect.Point{{{0, 0, 0}, {1000, 0, 0}}}
	readings := []TimedReading{{Placed: true, Position: detect.Point{1000, 2, 0}}}
	figures := pathFigures(detect.Description{Paths: learned, Unit: "mm"}, readings, detect.Alert{Cause: detect.Path, Size: 2, Unit: "mm", Place: &detect.Point{1000, 0, 0}}, false)
	if len(figures) != 4 || figures[2].Caption != "The 12 mm around the change, from above." {
		t.Errorf("%+v", figures)
	}
}
