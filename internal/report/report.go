// Package report explains a check to a person, as text or as one self-contained HTML page.
package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Report is a checked run with all that is needed to explain it.
type Report struct {
	// Name is what the run is called, and Method what checked it.
	Name, Method string
	Header       recording.Header
	Description  detect.Description
	Result       detect.Result
	Trace        *Trace
}

// Check checks a recording. Its name goes into the alerts' IDs and heads the report.
func Check(ctx context.Context, trained *model.File, name string, source *fileio.Recording, watchers ...detect.Watcher) (Report, error) {
	r := Report{Name: name, Method: trained.Method, Header: source.Header, Description: trained.Describe(), Trace: &Trace{}}
	monitor, err := detect.NewMonitor(trained, name, source.Header)
	if err != nil {
		return Report{}, err
	}
	if r.Result, err = monitor.Check(source.SamplesUntil(ctx), append(watchers, r.Trace.Watch)...); err != nil {
		return Report{}, err
	}
	r.Result.Notices = append(r.Result.Notices, source.Notices...)
	slices.SortStableFunc(r.Result.Notices, func(a, b detect.Notice) int { return cmp.Compare(a.Time, b.Time) })
	return r, nil
}

func (r Report) timeFormatter() timeFormatter {
	buckets := r.Trace.buckets
	return timeFormatter{rows: r.Header.Layout.NoClock, dated: len(buckets) > 0 && buckets[0].start > earliestDate}
}

// summary says how much was checked, and of what.
func (r Report) summary() string {
	work := "the printing phase"
	if r.Header.Kind == recording.Robot {
		work = "the running time"
	}
	text := fmt.Sprintf("Checked %d %% of %s with the %s method.", int(r.Result.Coverage*100+1e-6), work, r.Method)
	counts := map[detect.Verdict]int{}
	for _, cycle := range r.Result.Cycles {
		counts[cycle.Verdict]++
	}
	var parts []string
	for _, verdict := range []detect.Verdict{detect.Clean, detect.Tampered, detect.Inconclusive} {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	if len(parts) > 0 {
		text += " Cycles: " + strings.Join(parts, ", ") + "."
	}
	return text
}

// maxListed is how many alerts or notices a person is shown. The JSON result has them all.
const maxListed = 20

// truncateList returns the findings to show, and how many more there are.
func truncateList[Finding detect.Alert | detect.Notice | detect.Cycle](all []Finding) (shown []Finding, more int) {
	shown = all[:min(len(all), maxListed)]
	return shown, len(all) - len(shown)
}
