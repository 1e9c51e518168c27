package twin

import (
	"encoding/json/v2"
	"errors"
	"math"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/printer/twin/internal/thermal"
	"github.com/tellwatt/tellwatt/printer/twin/internal/timing"
)

// modelVersion1 holds the physical quantities of a version 1 model. Its other keys describe filters
// whose part each print now learns for itself.
type modelVersion1 struct {
	Heat thermal.Version1 `json:"heat"`
	Pace *struct {
		Limits gcode.Limits   `json:"limits"`
		Rivals []gcode.Limits `json:"rivals"`
		Queue  struct {
			Depth       int     `json:"depth"`
			LeadSeconds float64 `json:"lead_s"`
			SplitLength float64 `json:"split_mm"`
			ClockError  float64 `json:"slow"`
		} `json:"queue"`
		Tolerance struct {
			Drift         float64 `json:"drift"`
			JitterSeconds float64 `json:"jitter_s"`
			StallSeconds  float64 `json:"stall_s"`
		} `json:"tolerance"`
	} `json:"pace"`
	Opening struct {
		// QuietSeconds is 0.7 of the shortest time from the heat-up to printing.
		QuietSeconds  float64 `json:"quiet_s"`
		SpreadSeconds float64 `json:"spread_s"`
	} `json:"opening"`
	NozzleCount int                `json:"nozzles"`
	Description detect.Description `json:"description"`
}

func migrateVersion1(data []byte) (*model, error) {
	var old modelVersion1
	if err := json.Unmarshal(data, &old); err != nil {
		return nil, err
	}
	if old.Heat.Plant.Bed.Capacity <= 0 || old.Description.Unit == "" {
		return nil, errors.New("heat.plant or description is missing")
	}
	m := newPrior()
	m.Thermal, m.SecondNozzle = old.Heat.Migrate(), old.NozzleCount > 1
	// The sensitivities and the false-alarm rate were the earlier detector's.
	m.Description.Learned = []string{"This model was migrated from format 1. Train again to see its sensitivities and to pin printer.cfg."}
	m.Description.LeftOut = append(m.Description.LeftOut, old.Description.LeftOut...)
	if quiet := old.Opening.QuietSeconds; quiet > 0 {
		m.StartDelay = [2]float64{quiet/2 - old.Opening.SpreadSeconds, 2*quiet + 4*old.Opening.SpreadSeconds}
	}
	if pace := old.Pace; pace != nil {
		m.Timing = new(timing.NewFromLimits(pace.Limits, pace.Rivals, pace.Queue.Depth, pace.Queue.LeadSeconds > 0, pace.Queue.SplitLength > 0))
		m.Timing.SetTolerance(min(2*math.Log2(max(pace.Tolerance.Drift, 1)), timing.MaxToleranceLevel))
		m.Timing.RateError += math.Abs(pace.Queue.ClockError)
		m.Timing.Threshold = max(m.Timing.Threshold, pace.Tolerance.JitterSeconds)
		m.Timing.PauseSeconds = max(m.Timing.PauseSeconds, pace.Tolerance.StallSeconds)
	}
	return m, nil
}
