package report

import (
	"bytes"
	_ "embed" // the page's template and styles
	"fmt"
	"html/template"
	"sync"

	"github.com/google/renameio/v2/maybe"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("report").Parse(pageSource)) })
)

type page struct {
	Report
	Style                                template.CSS
	Meaning, Summary, Feed, Period       string
	Alerts                               []alertView
	MoreAlerts, MoreNotices              int
	Overview, Evidence                   *Figure
	Paths                                []Figure
	SuspectParts, Notices, Sensitivities []string
}

type alertView struct {
	Title, Message, When, Advice string
	CloseUp                      *Figure
	Locations                    []Figure
}

// HTML returns the report as one page that loads nothing else.
func (r Report) HTML() ([]byte, error) {
	buckets, timeFormatter := r.Trace.buckets, r.timeFormatter()
	p := page{
		Report: r, Style: template.CSS(pageStyle), Meaning: Meaning(r.Result.Verdict, r.Header.Kind), Summary: r.summary(), Feed: FeedMeaning(r.Result.Source),
		Overview: r.plotComparison(buckets, r.Result.Alerts, r.Description.Quantity+". Red runs from the start of a change to its alert. Grey could not be checked."),
		Evidence: r.plotEvidence(buckets),
	}
	if len(buckets) > 0 {
		p.Period = fmt.Sprintf("%s, for %s", timeFormatter.formatTime(buckets[0].start), timeFormatter.formatDuration(buckets[len(buckets)-1].end-buckets[0].start))
	}
	alerts, moreAlerts := truncateList(r.Result.Alerts)
	for i, alert := range alerts {
		view, err := r.alertView(i, alert)
		if err != nil {
			return nil, fmt.Errorf("draw the report: %w", err)
		}
		p.Alerts = append(p.Alerts, view)
	}
	if len(alerts) == 0 {
		p.Paths = pathFigures(r.Description, r.Trace.latest(), detect.Alert{}, false)
	}
	notices, moreNotices := truncateList(r.Result.Notices)
	for _, notice := range notices {
		p.Notices = append(p.Notices, timeFormatter.formatTime(notice.Time)+": "+notice.Message)
	}
	for _, sensitivity := range r.Description.Sensitivities {
		p.Sensitivities = append(p.Sensitivities, SensitivityText(sensitivity))
	}
	p.SuspectParts = r.listSuspectParts()
	p.MoreAlerts, p.MoreNotices = moreAlerts, moreNotices
	var out bytes.Buffer
	err := pageTemplate().Execute(&out, p)
	return out.Bytes(), err
}

func (r Report) alertView(index int, alert detect.Alert) (view alertView, err error) {
	view = alertView{Title: Title(alert.Cause), Message: alert.Message, When: r.timeFormatter().describeOnset(alert), Advice: Advice(alert.Cause)}
	if index >= len(r.Trace.closeUps) {
		return view, nil
	}
	readings := r.Trace.closeUps[index].readings
	view.CloseUp = r.plotComparison(toBuckets(readings), []detect.Alert{alert}, r.Description.Quantity+" around the alert, which is the red line.")
	if view.CloseUp == nil {
		view.CloseUp = r.plotEvidence(toBuckets(readings))
	}
	if r.Header.Kind == recording.Robot {
		view.Locations = pathFigures(r.Description, readings, alert, false)
	} else if r.Header.Job != nil && alert.Line > 0 {
		view.Locations, err = PartFigures(r.Header.Job, alert.Line)
	}
	return view, err
}

// Save writes the page to a file.
func (r Report) Save(path string) error {
	html, err := r.HTML()
	if err == nil {
		err = maybe.WriteFile(path, html, 0o644)
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return nil
}
