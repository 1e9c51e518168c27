package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report/chart"
	"github.com/tellwatt/tellwatt/recording"
)

var causeTexts = map[detect.Cause]struct{ title, advice string }{
	detect.Bed: {"The bed's heat changed",
		"Hold the part. Measure the bed with your own thermometer, and compare it with what the printer shows. Rule out an open door or a loose sensor, then look for changed firmware or an injected M140."},
	detect.Nozzle: {"The nozzle's heat changed",
		"Hold the part: its layers may be weakly bonded. Check the nozzle's sensor and silicone sock, then look for changed firmware or an injected M104."},
	detect.Fan: {"The part fan changed",
		"Check that the part fan turns as the job asks, and inspect overhangs and bridges from this layer up."},
	detect.Timing: {"The timing changed",
		"Ask whether anyone changed the speed or paused the print. If not, hold the part, measure it, and compare the printer's job and motion settings with yours."},
	detect.Extrusion: {"The extrusion changed",
		"Weigh the part against the slicer's figure, and look for a void or thin walls from this layer up. Check for a clog, slipping filament or a changed flow setting."},
	detect.Job: {"The printer has a different job",
		"Do not use the part. If you sliced it again, add the new job to the trusted ones. Otherwise find out who can write to the printer's host."},
	detect.Config: {"The printer's settings changed",
		"Ask whether anyone edited the printer's configuration or macros. If the change is meant, accept it on the server, or train again. If not, hold the part and restore your backup."},
	detect.Power: {"The power does not fit the job",
		"Check that nothing else shares the meter, and that the printer ran this job. If both hold, keep the part back and inspect the printer."},
	detect.Path: {"The path moved",
		"Hold the parts made since the change. Compare the program's points, tool and work frames with your backup, and check the tool for a knock or wear."},
	detect.Speed: {"The speed changed",
		"Hold the parts made since the change. Check the speed override, and compare the program's speeds with your backup."},
	detect.Sequence: {"The order of moves changed",
		"Hold the parts made since the change. Compare the program's loops and calls with your backup. If the new order is meant, train on it."},
	detect.Logic: {"The wrong move for the input",
		"Hold this part. Check the input signal at its source, and compare the program's conditions with your backup."},
	detect.Channel: {"A process signal changed",
		"Hold the parts made since the change. Check the tool and the process settings that drive this signal."},
	detect.Replay: {"The feed repeats old data",
		"Trust nothing from this feed until you know why. Look at the robot itself, and check what lies between its sensors and tellwatt."},
}

// Title heads an alert of this cause.
func Title(cause detect.Cause) string { return causeTexts[cause].title }

// Advice says what to do about an alert of this cause.
func Advice(cause detect.Cause) string { return causeTexts[cause].advice }

// Meaning says in one sentence what a verdict means for a kind of machine.
func Meaning(verdict detect.Verdict, kind recording.Kind) string {
	switch verdict {
	case detect.Tampered:
		return fmt.Sprintf("The %s did not do the job it was given.", kind)
	case detect.Clean:
		return fmt.Sprintf("The %s was watched, and nothing was found.", kind)
	}
	return "Too little was seen to say. Do not count this as clean."
}

// FeedMeaning says how far a robot's feed can be trusted. It is "" for a printer.
func FeedMeaning(source detect.Feed) string {
	return map[detect.Feed]string{
		detect.Controller:  "The feed came from the robot's own controller: it shows an altered program, but not a controller that forges its feed.",
		detect.Independent: "The feed came from independent sensors, which the controller cannot forge.",
	}[source]
}

// SensitivityText says what is the smallest change of one kind that a model catches.
func SensitivityText(s detect.Sensitivity) string {
	if s.Size == 0 {
		return s.Change + ": not caught at any size tried"
	}
	text := strings.TrimSpace(fmt.Sprintf("%s: %s %s", s.Change, strconv.FormatFloat(s.Size, 'g', 4, 64), s.Unit))
	if s.Within != "" {
		text += ", within " + s.Within
	}
	return text
}

// timeFormatter formats the times of one recording.
type timeFormatter struct{ rows, dated bool }

// A clock that reads less than this (1973) counts from its own start.
const earliestDate = 1e8

func (c timeFormatter) formatTime(seconds float64) string {
	switch {
	case c.rows:
		return fmt.Sprintf("row %.0f", seconds)
	case c.dated:
		return time.Unix(int64(seconds), 0).Format("2006-01-02 15:04:05 MST")
	}
	return fmt.Sprintf("%.1f s", seconds)
}

func (c timeFormatter) formatDuration(seconds float64) string {
	if c.rows {
		return fmt.Sprintf("%.0f rows", seconds)
	}
	if seconds < 60 {
		return fmt.Sprintf("%.1f s", seconds)
	}
	return strings.NewReplacer("h", " h ", "m", " min ", "s", " s").Replace((time.Duration(seconds) * time.Second).String())
}

func (c timeFormatter) axis() chart.Axis {
	switch {
	case c.rows:
		return chart.Axis{Prefix: "row "}
	case c.dated:
		return chart.Axis{Zone: time.Local}
	}
	return chart.Axis{Suffix: " s"}
}

// describeOnset says where and when an alert's change began, and how soon it was caught.
func (c timeFormatter) describeOnset(alert detect.Alert) string {
	var text strings.Builder
	text.WriteString("Began at " + c.formatTime(alert.Since))
	for _, location := range []struct {
		name   string
		number int
	}{{"layer", alert.Layer}, {"line", alert.Line}, {"cycle", alert.Cycle}} {
		if location.number > 0 {
			fmt.Fprintf(&text, ", %s %d", location.name, location.number)
		}
	}
	fmt.Fprintf(&text, "; caught %s later.", c.formatDuration(alert.Time-alert.Since))
	if alert.Claimed {
		text.WriteString(" This rests on the machine's own reports.")
	}
	return text.String()
}
