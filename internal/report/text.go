package report

import (
	"fmt"
	"strings"
	"unicode"
)

// Text returns the result for a terminal.
func (r Report) Text() string {
	var b strings.Builder
	writeLine := func(indent string, text string) { fmt.Fprintln(&b, indent+Printable(text)) }
	writeLine("", fmt.Sprintf("%s: %s", strings.ToUpper(string(r.Result.Verdict)), Meaning(r.Result.Verdict, r.Header.Kind)))
	alerts, moreAlerts := truncateList(r.Result.Alerts)
	for i, alert := range alerts {
		writeLine("\n  ", fmt.Sprintf("%s: %s", alert.Cause, alert.Message))
		writeLine("  ", r.timeFormatter().describeOnset(alert))
		if i == 0 || alert.Cause != alerts[i-1].Cause {
			writeLine("  ", "What to do: "+Advice(alert.Cause))
		}
	}
	writeLine("\n", r.summary())
	if feed := FeedMeaning(r.Result.Source); feed != "" {
		writeLine("", feed)
	}
	for _, part := range r.listSuspectParts() {
		writeLine("Suspect: ", part)
	}
	for _, reason := range r.Result.NotChecked {
		writeLine("Not checked: ", reason)
	}
	notices, moreNotices := truncateList(r.Result.Notices)
	for _, notice := range notices {
		writeLine("Notice at ", r.timeFormatter().formatTime(notice.Time)+": "+notice.Message)
	}
	if moreAlerts+moreNotices > 0 {
		writeLine("", fmt.Sprintf("%d more alerts and %d more notices are not shown; --json lists them all.", moreAlerts, moreNotices))
	}
	return b.String()
}

// Printable replaces control characters, so that text from a file cannot drive the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
