package twin

import (
	"cmp"
	"fmt"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
)

// checkConfig names each difference from the configuration that training pinned.
func (d *detector) checkConfig(now float64, step *detect.Step) {
	for _, change := range d.config.Diff(d.model.Config) {
		message := fmt.Sprintf("The setting %s is %s, and was %s in training.", change.Key, cmp.Or(change.New, "unset"), cmp.Or(change.Old, "unset"))
		if change.Macro != "" {
			if !d.callsMacro(change.Macro) {
				continue
			}
			message = fmt.Sprintf("The macro %s, which the job calls, was edited since training.", change.Macro)
		}
		if change.AltersPart {
			step.Alerts = append(step.Alerts, detect.Alert{Since: now, Cause: detect.Config, Claimed: true, Message: message + " This rests on what the printer reports."})
		} else {
			step.Notices = append(step.Notices, detect.Notice{Time: now, Kind: "config", Message: message})
		}
	}
}

func (d *detector) callsMacro(macro string) bool {
	if d.timeline == nil {
		return false
	}
	for command := range d.timeline.Commands {
		for _, config := range []*gcode.Config{d.config, d.model.Config} {
			if config.Reaches(command, macro) {
				return true
			}
		}
	}
	return false
}
