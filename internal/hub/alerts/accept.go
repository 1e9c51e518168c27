package alerts

import (
	"context"
	"errors"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/store"
)

// Accept closes an alert's incident as a change that the user made on purpose. The verdict stands,
// and the run's signed record names the user. An accepted configuration is pinned for later runs.
func (s *Service) Accept(ctx context.Context, id string, request CloseRequest) (Alert, error) {
	alert, err := s.closeIncident(ctx, id, "accept change", store.AlertAccepted, request)
	if err != nil {
		return alert, err
	}
	incident, err := s.Store.Alerts(store.AlertFilter{Incident: alert.Incident})
	// A robot's incident may span runs.
	isRefreshed := map[string]bool{}
	for _, accepted := range incident.Items {
		if !isRefreshed[accepted.Run] {
			isRefreshed[accepted.Run], err = true, errors.Join(err, s.Runs.RefreshRecord(accepted.Run))
		}
	}
	// A changed Z offset has the same cause, but has a unit and is no part of the configuration.
	if err != nil || !slices.ContainsFunc(incident.Items, func(a store.Alert) bool { return a.Cause == detect.Config && a.Unit == "" }) {
		return alert, err
	}
	run, err := s.Store.Run(alert.Run)
	if _, rowErr := s.Machines.Row(run.Machine); err != nil || rowErr != nil || run.Header.Config == nil {
		return alert, err //nolint:nilerr // A deleted machine has no later runs.
	}
	return alert, s.Models.PinConfig(ctx, run.Machine, run.Header.Config)
}
