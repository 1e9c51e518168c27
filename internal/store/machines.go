package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// MachineSpec is a user's definition of a machine, from the API or the configuration file.
type MachineSpec struct {
	ID            string               `json:"id" yaml:"id" required:"false" doc:"Lower-case letters, digits, - and _. Made from the name if left out"`
	Name          string               `json:"name" yaml:"name" required:"false"`
	Group         string               `json:"group,omitempty" yaml:"group"`
	Kind          recording.Kind       `json:"kind,omitempty" yaml:"kind" enum:"printer,robot" doc:"Needed only if there are no devices"`
	Devices       []string             `json:"devices" yaml:"devices" required:"false" doc:"Device URLs. With none, samples are pushed through the API. Secrets are shown as ***, and a URL sent back that way is left as it is"`
	Collector     string               `json:"collector" yaml:"collector" required:"false" doc:"The collector that reaches the devices, in a fleet"`
	Pause         bool                 `json:"pause,omitempty" yaml:"pause" doc:"Pause the machine at an alert"`
	PauseCauses   []detect.Cause       `json:"pause_causes,omitempty" yaml:"pause_causes" doc:"The causes of alerts that pause it. With none, all do"`
	Tolerances    recording.Tolerances `json:"tolerances,omitzero" yaml:"tolerances" doc:"Announced changes within these are notices. With none, its group's apply"`
	SlicerUploads bool                 `json:"slicer_uploads,omitempty" yaml:"slicer_uploads" doc:"Accept jobs at /slicer/{id}/ as OctoPrint does, and pass them on to the printer's host"`
	RunMinutes    float64              `json:"run_minutes,omitempty" yaml:"run_minutes" doc:"Longest run of a robot; 0 means an hour"`
	BusyWatts     float64              `json:"busy_watts,omitempty" yaml:"busy_watts" doc:"Power above which a printer with only a meter is at work; 0 means 30"`
}

// Machine is a printer or robot.
type Machine struct {
	MachineSpec
	// FromFile says that the configuration file owns the MachineSpec.
	FromFile bool      `json:"from_file,omitempty"`
	Created  time.Time `json:"created"`
	// Model is the machine's model, which checks its runs if Armed. A printer can be armed without one.
	Model string `json:"model,omitempty"`
	Armed bool   `json:"armed"`
	// FileModel is the model that the configuration file last named.
	FileModel string `json:"file_model,omitempty" hidden:"true"`
	// Earlier holds the models that Model replaced, oldest first. An empty one means none.
	Earlier     []string    `json:"earlier_models,omitempty"`
	Maintenance Maintenance `json:"maintenance,omitzero"`
	// BlindSince is set from the announcement that the machine is blind to that of its recovery.
	BlindSince time.Time `json:"blind_since,omitzero"`
}

// UsesPrior reports whether the machine's prints are checked from physical priors, for lack of a model.
func (m Machine) UsesPrior() bool { return m.Armed && m.Model == "" }

// IsMuted reports whether the machine's findings at a time notify nobody.
func (m Machine) IsMuted(timestamp time.Time) bool {
	return !m.Armed || m.Maintenance.Covers(timestamp)
}

// NewMessage returns a message about the machine.
func (m Machine) NewMessage(kind domain.MessageKind, title, text string) domain.Message {
	message := domain.NewMessage(kind, m.Name+": "+title, text)
	message.MachineID, message.Machine, message.Link = m.ID, m.Name, "/machines/"+m.ID
	return message
}

// Maintenance is a time in which a machine's alerts are kept, but send no message and no pause.
type Maintenance struct {
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

// Covers reports whether a timestamp falls within the maintenance.
func (m Maintenance) Covers(timestamp time.Time) bool {
	return !timestamp.Before(m.Since) && timestamp.Before(m.Until)
}

// Machines returns all machines.
func (r Reader) Machines() ([]Machine, error) {
	return r.queryAll[Machine]("SELECT doc FROM machines ORDER BY id")
}

// PutMachine adds or replaces a machine.
func (t Tx) PutMachine(machine Machine) error { return t.upsert("machines", machine) }

// DeleteMachine removes a machine. Its runs and alerts stay.
func (t Tx) DeleteMachine(id string) error { return t.exec("DELETE FROM machines WHERE id = ?", id) }

// Model describes a model file.
type Model struct {
	ID      string         `json:"id" doc:"SHA-256 of the model file"`
	Kind    recording.Kind `json:"kind"`
	Method  string         `json:"method"`
	Created time.Time      `json:"created"`
	By      string         `json:"by"`
	// IsPrior marks the built-in model of untrained printers, which Models leaves out.
	IsPrior bool `json:"prior,omitempty"`
	// Machine and Runs say what it was trained on. They are empty if it was uploaded.
	Machine     string             `json:"machine,omitempty"`
	Runs        []string           `json:"runs,omitempty"`
	From        string             `json:"from,omitempty" doc:"The model that this one adapts or adds to"`
	Robot       string             `json:"robot,omitempty" doc:"The built-in arm that it was trained for"`
	Program     string             `json:"program,omitempty"`
	Description detect.Description `json:"description"`
	Preview     []PreviewedRun     `json:"preview,omitempty" doc:"What it would have said of the machine's latest runs"`
}

// FormatModelID returns a model's name as the pages abbreviate it, or "" for an empty ID.
func FormatModelID(id string) string {
	if id == "" {
		return ""
	}
	return fmt.Sprintf("model %.10s", id)
}

// UsedRun reports whether the model learned from a run. If training was given the run but left it
// out, it returns the reason.
func (m Model) UsedRun(id string) (isUsed bool, reason string) {
	index := slices.Index(m.Runs, id)
	for _, excluded := range m.Description.LeftOut {
		if excluded.Run == index {
			return false, excluded.Reason
		}
	}
	return index >= 0, ""
}

// PreviewedRun compares a new model's verdict on a past run with the original one.
type PreviewedRun struct {
	Run     string         `json:"run"`
	Started time.Time      `json:"started"`
	Job     string         `json:"job,omitempty"`
	Trained bool           `json:"trained,omitempty" doc:"The model learned from this run"`
	LeftOut string         `json:"left_out,omitempty" doc:"Why training left this run out, though it was given it"`
	Before  detect.Verdict `json:"before"`
	After   detect.Verdict `json:"after"`
	// Reason is the first alert's message, or why the run is inconclusive.
	Reason string `json:"reason,omitempty"`
}

// Models returns a page of the models, newest first.
func (r Reader) Models(page Page) (List[Model], error) {
	return r.queryPage[Model]("models", whereClause{conditions: []string{"doc ->> 'prior' IS NULL"}}, "created DESC", page)
}

// Model returns one model.
func (r Reader) Model(id string) (Model, error) { return r.getByID[Model]("models", id) }

// PutModel adds or replaces a model.
func (t Tx) PutModel(model Model) error { return t.upsert("models", model) }

// NeededModels returns the models that a machine has or can undo to, that watched a stored run, or
// that another model was trained from.
func (r Reader) NeededModels() ([]string, error) {
	return r.queryAll[string](`
		SELECT json_quote(id) FROM (
			SELECT doc ->> 'model' AS id FROM machines
			UNION SELECT value FROM machines, json_each(doc, '$.earlier_models')
			UNION SELECT doc ->> 'model' FROM runs
			UNION SELECT doc ->> 'from' FROM models)
		WHERE id IS NOT NULL`)
}

// ReassignModels moves the models that were trained on a machine to another machine ID.
func (t Tx) ReassignModels(oldID, newID string) error {
	return t.exec("UPDATE models SET doc = json_set(doc, '$.machine', ?) WHERE doc ->> 'machine' = ?", newID, oldID)
}

// DeleteModel removes a model's description.
func (t Tx) DeleteModel(id string) error { return t.exec("DELETE FROM models WHERE id = ?", id) }
