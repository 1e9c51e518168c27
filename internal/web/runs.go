package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// reportPolicy suits a page that carries its own styles, and loads and runs nothing.
const reportPolicy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"

func (s *site) runsPage(r *http.Request) (page, error) {
	l := parseListQuery(r, rowsPerPage)
	since, sinceErr := parseDate(l, "from", 0)
	before, beforeErr := parseDate(l, "to", 1)
	runs, err := s.hub.Runs.List(store.RunFilter{
		Machine: l.Get("machine"), Verdict: detect.Verdict(l.Get("verdict")), Search: l.Get("search"), Job: l.Get("job"),
		Since: since, Before: before, Good: l.Get("good") != "", Page: l.Page,
	})
	return page{"History", historySection, slowRefresh, runsView(l, runs, s.listMachineOptions(l), s.hub.Machines.Name)}, cmp.Or(sinceErr, beforeErr, err)
}

// parseDate returns the local midnight dayOffset days after the date in a parameter, or zero if that is empty.
func parseDate(l listQuery, key string, dayOffset int) (time.Time, error) {
	if l.Get(key) == "" {
		return time.Time{}, nil
	}
	date, err := time.ParseInLocation(time.DateOnly, l.Get(key), time.Local)
	if err != nil {
		return date, domain.InvalidField(key, "%.40q is not a date such as 2026-12-31", l.Get(key))
	}
	return date.AddDate(0, 0, dayOffset), nil
}

// selectOption is one option of a select element.
type selectOption struct{ value, text string }

// listMachineOptions lists all machines by name, and the selected one even if it has been deleted.
func (s *site) listMachineOptions(l listQuery) (options []selectOption) {
	for _, row := range s.hub.Machines.Rows() {
		options = append(options, selectOption{row.ID, row.Name})
	}
	if selected := l.Get("machine"); selected != "" {
		options = append(options, selectOption{selected, s.hub.Machines.Name(selected)})
	}
	slices.SortFunc(options, func(a, b selectOption) int { return cmp.Or(cmp.Compare(a.text, b.text), cmp.Compare(a.value, b.value)) })
	return slices.Compact(options)
}

func (s *site) runPage(r *http.Request) (page, error) {
	run, err := s.hub.Runs.Get(r.PathValue("id"))
	m, _ := s.hub.Machines.Get(run.Machine) // A run outlives its machine.
	name := s.hub.Machines.Name(run.Machine)
	return page{name + ": " + formatRunName(run.Run), historySection, slowRefresh, runView(run, s.listSuspectParts(r.Context(), run.Run), name, cmp.Or(run.Model, m.Model) != "")}, err
}

func formatRunName(run store.Run) string {
	switch header := run.Header; {
	case header.Kind != recording.Printer:
		return "Run of " + run.Started.Local().Format(dateTimeLayout)
	case header.Job.Name == "" && header.HostJob.Name != "":
		return header.HostJob.Name + " (not trusted)"
	}
	return cmp.Or(run.Header.Job.Name, "No trusted job")
}

func formatRunDuration(run store.Run) string {
	return formatDuration(cmp.Or(run.Ended, time.Now()).Sub(run.Started))
}

func (s *site) markRun(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	isGood := r.PostFormValue("good") != ""
	done := formResult{message: "The next training will leave this run out."}
	if isGood {
		done.message = "Marked as good. The next training will be given it."
	}
	return done, s.hub.Runs.MarkGood(r.Context(), r.PathValue("id"), isGood)
}

func (s *site) deleteRun(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{next: "/runs", message: "The run is deleted."}, s.hub.Runs.Delete(r.Context(), r.PathValue("id"))
}

func (s *site) serveReport(w http.ResponseWriter, r *http.Request) {
	content, err := s.hub.Runs.Report(r.Context(), r.PathValue("id"))
	if err != nil {
		s.serveError(w, r, err)
		return
	}
	w.Header().Set("Content-Security-Policy", reportPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(content) // The client has disconnected.
}
