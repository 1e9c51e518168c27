package twin

import (
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/stats"
	"github.com/tellwatt/tellwatt/internal/strictjson"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/printer"
	"github.com/tellwatt/tellwatt/printer/twin/internal/thermal"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
	"github.com/tellwatt/tellwatt/recording"
)

// modelVersion changes when a stored model's fields change their meaning.
const modelVersion = 2

// Method is the twin. It has no settings.
type Method struct{}

type model struct {
	Version int           `json:"version"`
	Thermal thermal.Model `json:"thermal"`
	// Timing is nil if training saw no progress through a job.
	Timing *timing.Model `json:"timing"`
	// StartDelay bounds the seconds from the end of the heat-up to the job's last wait before printing.
	StartDelay [2]float64 `json:"start_delay_s"`
	// StartCodes holds the timing.Timeline.StartCode of each job that StartDelay was learned from.
	StartCodes []string `json:"start_codes,omitempty"`
	// Config is the configuration pinned at training, or nil.
	Config *gcode.Config `json:"config"`
	// SecondNozzle says that a training job heated one.
	SecondNozzle bool               `json:"second_nozzle"`
	Description  detect.Description `json:"description"`
}

// NewPrior returns the model of a printer that has not been trained. It checks a print from
// physical priors, the printer's configuration and the print's own heat-up.
func NewPrior() detect.Model { return newPrior() }

func newPrior() *model {
	return &model{Version: modelVersion, Thermal: thermal.NewPrior(), StartDelay: priorStartDelay, Description: detect.Description{
		Quantity: "Power", Unit: "W", Sensitivities: []detect.Sensitivity{}, LeftOut: []detect.LeftOut{},
		Learned: []string{"Nothing yet: each print is checked from physical priors, the printer's configuration and its own heat-up."},
	}}
}

// PinConfig returns a twin with config pinned. It returns any other model unchanged.
func PinConfig(trained detect.Model, config *gcode.Config) detect.Model {
	m, ok := trained.(*model)
	if !ok {
		return trained
	}
	pinned := *m
	pinned.Config = config
	return &pinned
}

// Decode reads a stored model, and migrates one of version 1.
func (Method) Decode(data []byte) (detect.Model, error) {
	var header struct {
		Version int `json:"version"`
	}
	m := &model{}
	err := json.Unmarshal(data, &header)
	switch {
	case err != nil:
	case header.Version == 1:
		m, err = migrateVersion1(data)
	case header.Version == modelVersion:
		err = strictjson.Unmarshal(data, m)
	default:
		return nil, fmt.Errorf("the twin model has version %d, and this tellwatt reads 1 to %d", header.Version, modelVersion)
	}
	if err == nil {
		err = m.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("read the twin model: %w", err)
	}
	return m, nil
}

func (m *model) validate() error {
	if !stats.InRange(-1e6, 1e6, m.StartDelay[:]...) || m.StartDelay[1] <= m.StartDelay[0] {
		return errors.New("start_delay_s is missing or out of range")
	}
	if m.Timing != nil {
		if err := m.Timing.Validate(); err != nil {
			return err
		}
	}
	return m.Thermal.Validate()
}

func (m *model) Describe() detect.Description { return m.Description }

func (m *model) Start(header recording.Header) (detect.Detector, error) {
	if header.Kind != recording.Printer {
		return nil, fmt.Errorf("this model is for a printer, and the recording is of a %s", header.Kind)
	}
	d, err := m.newDetector(header)
	if err != nil {
		return nil, err
	}
	return printer.WithJobCheck(header, d)
}

// getTiming returns the timing model for one print: the trained one or the prior, under the print's configuration.
func (m *model) getTiming(header recording.Header) timing.Model {
	if m.Timing == nil {
		return timing.NewPrior(header.Job.Info(), header.Config)
	}
	return m.Timing.WithConfig(header.Config)
}

// timelineKey is all that a timeline depends on.
type timelineKey struct {
	timing timing.Model
	job    [sha256.Size]byte
	flavor gcode.Flavor
	config string
}

// timelines lets printers that run one job alike share its timeline, which is most of a detector's memory.
var timelines syncutil.WeakMap[timelineKey, timing.Timeline]

func getTimeline(model timing.Model, header recording.Header) (*timing.Timeline, error) {
	key := timelineKey{timing: model, job: header.Job.SHA256(), flavor: header.Job.Info().Flavor}
	key.timing.SetTolerance(0)
	if header.Config != nil {
		key.config = string(header.Config.Text())
	}
	return timelines.Get(key, func() (*timing.Timeline, error) { return model.NewTimeline(header.Job.WithConfig(header.Config)) })
}
