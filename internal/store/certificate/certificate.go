// Package certificate renders a run's signed record as one HTML page for the part's customer.
package certificate

import (
	"bytes"
	_ "embed" // the page's template
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store/signing"
)

//go:embed certificate.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("certificate").Funcs(template.FuncMap{
		"formatTime":        formatTime,
		"formatUnix":        func(seconds float64) string { return formatTime(time.Unix(int64(seconds), 0)) },
		"formatDuration":    func(seconds float64) string { return (time.Duration(seconds+0.5) * time.Second).String() },
		"formatPercent":     func(fraction float64) string { return fmt.Sprintf("%d %%", int(fraction*100+1e-6)) },
		"formatSensitivity": report.SensitivityText,
		"explainVerdict":    report.Meaning,
		"explainFeed":       report.FeedMeaning,
	}).Parse(pageSource))
})

func formatTime(timestamp time.Time) string {
	return timestamp.Local().Format("2006-01-02 15:04:05 -07:00")
}

// Certificate is a record with what its recording adds.
type Certificate struct {
	signing.Record
	MachineName string
	// Objects holds the names of the job's labelled objects.
	Objects []string
	Pauses  []Pause
	// Cycles holds all of a robot's cycles.
	Cycles []detect.Cycle
	Plot   *report.Figure
	// CheckError says why Plot and Cycles are missing.
	CheckError string
}

type page struct {
	Certificate
	// Verdict counts carried alerts, which the record's does not.
	Verdict       detect.Verdict
	Key           string
	Issued        time.Time
	ObjectRows    []objectRow
	Deviations    []deviation
	SuspectCycles []detect.Cycle
}

type objectRow struct {
	Name       string
	IsExcluded bool
}

type deviation struct {
	detect.Alert
	Acceptance *signing.Acceptance
}

// Sign returns the signed page. It holds no G-code.
func (c Certificate) Sign(key signing.Key) ([]byte, error) {
	c.Alerts = slices.Clone(c.Alerts)
	for i, alert := range c.Alerts {
		if alert.Cause == detect.Job { // Its message quotes both jobs.
			c.Alerts[i].Message = fmt.Sprintf("The printer's job differs from the trusted job at line %d.", alert.Line)
		}
	}
	p := page{Certificate: c, Verdict: c.Verdict, Key: key.String(), Issued: time.Now(), SuspectCycles: detect.SuspectCycles(c.Cycles)}
	for _, alert := range slices.Concat(c.Carried, c.Alerts) {
		p.Verdict, p.Deviations = detect.Tampered, append(p.Deviations, deviation{alert, c.FindAcceptance(alert.ID)})
	}
	for _, name := range c.Objects {
		p.ObjectRows = append(p.ObjectRows, objectRow{name, c.isExcluded(name)})
	}
	var html bytes.Buffer
	if err := pageTemplate().Execute(&html, p); err != nil {
		return nil, err
	}
	// A browser shows a carriage return as a line feed, and verification treats CR LF as one.
	return key.SignPage(bytes.ReplaceAll(html.Bytes(), []byte("\r"), nil), c.Record)
}

// isExcluded ignores letter case, since Klipper reports names in upper case.
func (c Certificate) isExcluded(object string) bool {
	quoted := strings.ToLower(fmt.Sprintf("%q", object))
	return slices.ContainsFunc(c.Notices, func(notice detect.Notice) bool {
		return notice.Kind == "exclude" && strings.Contains(strings.ToLower(notice.Message), quoted)
	})
}
