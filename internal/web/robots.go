package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/cycle"
)

// suspectParts is the result of checking a robot's run again, which may still be pending.
type suspectParts struct {
	cycles       []detect.Cycle
	isReady      bool
	errorMessage string
}

// listSuspectParts returns nil for a run that has no verdict for each part.
func (s *site) listSuspectParts(ctx context.Context, run store.Run) *suspectParts {
	if run.Header.Kind != recording.Robot || run.Model == "" {
		return nil
	}
	version := 0
	if !run.Sealed {
		// A run in progress is checked again each minute, and at each alert.
		version = int(time.Now().Unix()/60) + run.Alerts
	}
	entry := s.suspectParts.get(ctx, run.ID, version, func(ctx context.Context) ([]detect.Cycle, error) {
		return s.hub.Runs.ListSuspectParts(ctx, run.ID)
	})
	parts := &suspectParts{cycles: entry.value, isReady: entry.isReady}
	if entry.err != nil {
		_, parts.errorMessage = domain.MapToHTTPError(s.log, entry.err)
	}
	return parts
}

func formatCauses(part detect.Cycle) string {
	var texts []string
	for _, cause := range part.Causes {
		texts = append(texts, report.Title(cause))
	}
	if part.Line > 0 {
		texts = append(texts, fmt.Sprint("Line ", part.Line))
	}
	return joinWithDots(texts...)
}

// formatStop is both the text and the value of a stop's option.
func formatStop(stop cycle.Stop) string {
	coordinates := make([]string, len(stop.Pose))
	for i, value := range stop.Pose {
		coordinates[i] = formatQuantity(value, "")
	}
	return joinWithDots(stop.Program, fmt.Sprintf("Stop %d at %s", stop.Number, strings.Join(coordinates, ", ")))
}

// findStop returns the stop of the machine's model that the form has selected.
func (s *site) findStop(r *http.Request) (cycle.Stop, error) {
	row, rowErr := s.hub.Machines.Row(r.PathValue("id"))
	details, err := s.describeModel(r.Context(), row.Model, row.ID)
	index := slices.IndexFunc(details.stops, func(stop cycle.Stop) bool { return formatStop(stop) == r.PostFormValue("stop") })
	if index < 0 {
		return cycle.Stop{}, cmp.Or(rowErr, err, domain.InvalidField("stop", "%.200q is not in the current model", r.PostFormValue("stop")))
	}
	return details.stops[index], nil
}

func (s *site) approveTouchUp(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	stop, err := s.findStop(r)
	if err != nil {
		return formResult{}, err
	}
	return s.adjustModel(r, models.AdjustmentRequest{TouchUp: &models.TouchUpRequest{Run: r.PostFormValue("run"), Stop: stop.Number, Program: stop.Program}})
}

func (s *site) addTolerance(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	tolerance, toleranceErr := parseFormNumber(r, "tolerance")
	radius, radiusErr := parseFormNumber(r, "radius")
	if err := cmp.Or(toleranceErr, radiusErr); err != nil {
		return formResult{}, err
	}
	region := cycle.Region{Tolerance: tolerance}
	if r.PostFormValue("stop") != "" {
		stop, err := s.findStop(r)
		if err != nil {
			return formResult{}, err
		}
		if !(radius > 0) {
			return formResult{}, domain.InvalidField("radius", "%v is out of range, expected above 0 for a stop", radius)
		}
		region.Center, region.Radius = stop.Pose, radius
	} else if !(tolerance > 0) {
		return formResult{}, domain.InvalidField("tolerance", "%v is out of range, expected above 0", tolerance)
	}
	return s.adjustModel(r, models.AdjustmentRequest{Regions: []cycle.Region{region}})
}

func (s *site) clearTolerances(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return s.adjustModel(r, models.AdjustmentRequest{ClearRegions: true})
}

func (s *site) adjustModel(r *http.Request, request models.AdjustmentRequest) (formResult, error) {
	request.Note = strings.TrimSpace(r.PostFormValue("note"))
	_, err := s.hub.Models.Adjust(r.Context(), r.PathValue("id"), request)
	return formResult{message: "The model is adjusted for later runs."}, err
}
