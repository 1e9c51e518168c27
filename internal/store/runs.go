package store

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
)

// Run is one print, or one segment of a robot's work.
type Run struct {
	ID      string    `json:"id"`
	Machine string    `json:"machine"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Started and Ended are on the samples' clock. Retention counts from Stored, which is on the hub's.
	Stored time.Time `json:"stored,omitzero"`
	// Header has no kind while only the findings stream has mentioned the run.
	Header     domain.RunHeader   `json:"header"`
	Model      string             `json:"model,omitempty" doc:"The model that watched it, if the machine was armed"`
	Assessment *detect.Assessment `json:"assessment,omitempty" doc:"Set once the run has ended"`
	Alerts     int                `json:"alerts"`
	Good       bool               `json:"good" doc:"A user has marked it as good to train on"`
	Trained    bool               `json:"trained" doc:"A model has learned from it"`
	Recorded   bool               `json:"recorded" doc:"Its recording is complete"`
	Sealed     bool               `json:"sealed" doc:"Its signed record is written"`
	Bytes      int64              `json:"bytes" doc:"Size of its recording"`
	Order      string             `json:"order,omitempty" doc:"The part or order number"`
	LateJob    *domain.LateJob    `json:"late_job,omitempty" doc:"Set if its trusted job was added after the print began"`
	// Resumed is the sample time at which the machine last started or resumed.
	Resumed float64 `json:"resumed,omitempty" hidden:"true"`
	// Reported says that a message has announced that the run is not fully checked.
	Reported bool   `json:"reported,omitempty" hidden:"true"`
	Intake   Intake `json:"intake,omitzero" hidden:"true"`
}

// Title names the run in the audit log and in errors.
func (r Run) Title() string {
	return cmp.Or(r.Header.Job.Name, r.Header.HostJob.Name, "the run") + " of " + r.Started.Local().Format("2 Jan 2006, 15:04:05 MST")
}

// Intake is where a run's samples come from.
type Intake struct {
	Collector string `json:"collector"`
	// Sequence is that of the run's first batch in the samples stream.
	Sequence uint64 `json:"sequence"`
}

// RunFilter selects runs. Empty fields match all.
type RunFilter struct {
	Machine string         `query:"machine"`
	Verdict detect.Verdict `query:"verdict" enum:"clean,tampered,inconclusive"`
	Search  string         `query:"search" maxLength:"200" doc:"Words of the run's ID, job, order number or machine name"`
	Job     string         `query:"job" maxLength:"300" doc:"Words of the job's name"`
	Since   time.Time      `query:"since" doc:"Only runs that started at or after this time"`
	Before  time.Time      `query:"before" doc:"Only runs that started before this time"`
	Good    bool           `query:"good" doc:"Only runs marked as good"`
	Page
}

// Runs returns a page of runs, newest first.
func (r Reader) Runs(filter RunFilter) (List[Run], error) {
	var where whereClause
	where.add("machine = ?", filter.Machine)
	// A run with an alert is tampered before it has its verdict.
	where.add("iif(verdict = '' AND doc ->> 'alerts' > 0, 'tampered', verdict) = ?", string(filter.Verdict))
	table := "runs"
	if filter.Job+filter.Search != "" {
		table += " INDEXED BY runs_by_keywords" // The planner does not see that the index covers its virtual columns.
	}
	for word := range strings.FieldsSeq(filter.Job) {
		where.addSearch("job_name", word, nil)
	}
	for word := range strings.FieldsSeq(filter.Search) {
		machineIDs, err := r.queryOne[jsontext.Value]("machines", "SELECT json_group_array(id) FROM machines WHERE matches_search(doc ->> 'name', ?)", word)
		if err != nil {
			return List[Run]{}, err
		}
		where.addSearch("keywords", word, machineIDs)
	}
	if !filter.Since.IsZero() {
		where.add("started >= unixepoch(?, 'subsec')", filter.Since.Format(time.RFC3339Nano))
	}
	if !filter.Before.IsZero() {
		where.add("started < unixepoch(?, 'subsec')", filter.Before.Format(time.RFC3339Nano))
	}
	if filter.Good {
		where.conditions = append(where.conditions, "good")
	}
	return r.queryPage[Run](table, where, "started DESC, rowid DESC", filter.Page)
}

// Run returns one run.
func (r Reader) Run(id string) (Run, error) { return r.getByID[Run]("runs", id) }

// UnsealedRuns returns the runs that are under way or still being stored, oldest first.
func (r Reader) UnsealedRuns() ([]Run, error) {
	return r.queryAll[Run]("SELECT doc FROM runs WHERE NOT sealed ORDER BY started")
}

// UnsealedRunsOf is UnsealedRuns for one machine.
func (r Reader) UnsealedRunsOf(machine string) ([]Run, error) {
	return r.queryAll[Run]("SELECT doc FROM runs WHERE NOT sealed AND machine = ? ORDER BY started", machine)
}

// EndedRuns returns those of the UnsealedRuns that have ended.
func (r Reader) EndedRuns() ([]Run, error) {
	return r.queryAll[Run]("SELECT doc FROM runs WHERE NOT sealed AND ended = 1 ORDER BY started")
}

// RunsAwaitingJob returns the checked prints, among the latest thousand runs and stored after a time,
// whose host's copy is not their trusted job.
func (r Reader) RunsAwaitingJob(after time.Time) ([]Run, error) {
	return r.queryAll[Run](`
		SELECT doc FROM (SELECT doc, sealed, stored FROM runs ORDER BY started DESC LIMIT 1000)
		WHERE sealed AND stored > ? AND doc ->> 'model' IS NOT NULL
			AND doc ->> '$.header.host_job.hash' <> coalesce(doc ->> '$.header.job.hash', '')`, after.Unix())
}

// Abandon ends a run that will not be resumed, and gives it a verdict if it has none.
func (r *Run) Abandon(reason string) {
	if r.Ended.IsZero() {
		r.Ended = time.Now().UTC()
	}
	if r.Assessment == nil {
		r.Assessment = new(domain.UncheckedAssessment(reason, r.Alerts > 0))
	}
}

// ExpiredRuns returns the runs that were stored before a time, and the oldest ones that take all
// recordings past a size. It excludes runs that have alerts, are marked as good or were trained on.
func (r Reader) ExpiredRuns(before time.Time, maxBytes int64) ([]string, error) {
	return r.queryAll[string](`
		SELECT json_quote(id) FROM (
			SELECT id, stored, sum(bytes) OVER (ORDER BY stored DESC, id) AS total FROM runs WHERE sealed AND NOT kept)
		WHERE stored < ? OR total > ? - (SELECT coalesce(sum(bytes), 0) FROM runs WHERE kept)`, before.Unix(), maxBytes)
}

// IsRetained reports whether retention must keep the run.
func (r Run) IsRetained() bool { return r.Good || r.Trained || r.Alerts > 0 }

// StoredBytes returns the size of all recordings.
func (r Reader) StoredBytes() (int64, error) {
	return r.queryOne[int64]("size", "SELECT coalesce(sum(bytes), 0) FROM runs")
}

// PutRun adds or replaces a run.
func (t Tx) PutRun(run Run) error { return t.upsert("runs", run) }

// DeleteRun removes a run with its notices.
func (t Tx) DeleteRun(id string) error {
	return errors.Join(t.exec("DELETE FROM runs WHERE id = ?", id), t.exec("DELETE FROM notices WHERE run = ?", id))
}

// ReassignRuns moves a machine's runs to another machine ID.
func (t Tx) ReassignRuns(oldID, newID string) error {
	return t.exec("UPDATE runs SET doc = json_set(doc, '$.machine', ?) WHERE machine = ?", newID, oldID)
}

// AddNotice adds a notice to a run, and reports whether it is new.
func (t Tx) AddNotice(run string, notice detect.Notice) (bool, error) {
	if err := t.execWithDocument("INSERT OR IGNORE INTO notices (doc, run) VALUES (?, ?)", notice, run); err != nil {
		return false, err
	}
	added, err := t.queryOne[int]("count", "SELECT changes()")
	return added > 0, err
}

// Notices returns a run's notices in order.
func (r Reader) Notices(run string) ([]detect.Notice, error) {
	return r.queryAll[detect.Notice]("SELECT doc FROM notices WHERE run = ? ORDER BY rowid", run)
}

// AbandonRuns abandons the unsealed runs of a machine, or of all machines if it is empty.
func (t Tx) AbandonRuns(machine, reason string) error {
	runs, err := t.UnsealedRuns()
	for _, run := range runs {
		if run.Header.Kind != "" && (machine == "" || run.Machine == machine) {
			run.Abandon(reason)
			err = errors.Join(err, t.PutRun(run))
		}
	}
	return err
}
