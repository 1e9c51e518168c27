package web

import (
	"context"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/robot/cycle"
)

// drawPart draws a run's job at a position, which is a line or a layer as draw expects. A large job
// takes seconds to read, and until then the previous drawing for key is returned, or none.
func (s *site) drawPart(ctx context.Context, key, runID string, position int, draw func(*gcode.Job, int) ([]report.Figure, error)) []report.Figure {
	entry := s.partFigures.get(ctx, key, position, func(ctx context.Context) ([]report.Figure, error) {
		job, err := s.hub.Runs.Job(ctx, runID)
		if err != nil {
			return nil, err
		}
		return draw(job, position)
	})
	if entry.err != nil {
		s.log.Debug("cannot draw the part", "run", runID, "error", entry.err)
	}
	return entry.value
}

// modelDetails is what only a model's file holds, such as a robot's learned paths.
type modelDetails struct {
	detect.Description
	stops []cycle.Stop
}

// describeModel returns the details of a model as adapted to one machine. modelID may be empty.
func (s *site) describeModel(ctx context.Context, modelID, machineID string) (modelDetails, error) {
	if modelID == "" {
		return modelDetails{}, nil
	}
	entry := s.modelDetails.get(ctx, modelID+" "+machineID, 0, func(context.Context) (modelDetails, error) {
		file, err := s.hub.Models.Load(modelID)
		if err != nil {
			return modelDetails{}, err
		}
		file = file.For(machineID)
		return modelDetails{file.Describe(), cycle.Stops(file.Model)}, nil
	})
	return entry.value, entry.err
}

func convertPoints(points []domain.Point) []report.TimedReading {
	readings := make([]report.TimedReading, len(points))
	for i, p := range points {
		deviation := func(index int) detect.Deviation {
			return detect.Deviation{Measured: float64(p.Deviations[index][0]), Limit: float64(p.Deviations[index][1])}
		}
		readings[i] = report.TimedReading{Time: p.Time,
			Deviations: detect.Deviations{Path: deviation(0), Speed: deviation(1), Pause: deviation(2), Channel: deviation(3)},
			Score:      float64(p.Score), Compared: p.Compared, Expected: float64(p.Expected), Measured: float64(p.Measured),
			Placed: p.Placed, Position: detect.Point{float64(p.Position[0]), float64(p.Position[1]), float64(p.Position[2])}}
	}
	return readings
}

func lastPoints(points []domain.Point, n int) []domain.Point { return points[max(len(points)-n, 0):] }
