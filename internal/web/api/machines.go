package api

import (
	"context"
	"time"

	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/store"
)

type plotQuery struct {
	ID    string  `path:"id"`
	After float64 `query:"after" doc:"Only readings after this Unix time"`
}

type maintenanceRequest struct {
	Minutes float64 `json:"minutes" exclusiveMinimum:"0" maximum:"10080"`
	Reason  string  `json:"reason,omitempty"`
}

type diagnosisRequest struct {
	ID      string  `path:"id"`
	Seconds float64 `query:"seconds" default:"10" exclusiveMinimum:"0" maximum:"60"`
}

type nextJob struct {
	Job string `json:"job" doc:"Name or ID of a trusted job"`
}

type sabotage struct {
	Message string `json:"message"`
}

func (a *api) registerMachineRoutes() {
	h := a.hub
	registerJSON(a, newOperation("GET /machines", "List machines"), func(_ context.Context, in *machines.Filter) (machines.Overview, error) {
		return h.Machines.List(*in)
	})
	registerJSON(a, withCreatedStatus(newOperation("POST /machines", "Add machine")), func(ctx context.Context, in *body[store.MachineSpec]) (machines.Machine, error) {
		return h.Machines.Add(ctx, in.Body)
	})
	registerJSON(a, newOperation("GET /machines/{id}", "Get machine"), func(_ context.Context, in *byID) (machines.Machine, error) {
		return h.Machines.Get(in.ID)
	})
	registerJSON(a, newOperation("PUT /machines/{id}", "Change machine"), func(ctx context.Context, in *withBody[store.MachineSpec]) (machines.Machine, error) {
		in.Body.ID = in.ID
		return h.Machines.Update(ctx, in.Body)
	})
	registerAction(a, newOperation("DELETE /machines/{id}", "Delete machine"), func(ctx context.Context, in *byID) error {
		return h.Machines.Delete(ctx, in.ID)
	})
	registerJSON(a, newOperation("GET /machines/{id}/readings", "Get live readings"), func(_ context.Context, in *plotQuery) ([]domain.Point, error) {
		return h.Machines.Plot(in.ID, in.After)
	})
	registerJSON(a, newOperation("PUT /machines/{id}/maintenance", "Start maintenance"), func(ctx context.Context, in *withBody[maintenanceRequest]) (machines.Machine, error) {
		return h.Machines.SetMaintenance(ctx, in.ID, time.Duration(in.Body.Minutes*float64(time.Minute)), in.Body.Reason)
	})
	registerJSON(a, newOperation("DELETE /machines/{id}/maintenance", "End maintenance"), func(ctx context.Context, in *byID) (machines.Machine, error) {
		return h.Machines.SetMaintenance(ctx, in.ID, 0, "")
	})
	registerJSON(a, newOperation("POST /machines/{id}/doctor", "Examine devices"), func(ctx context.Context, in *diagnosisRequest) (doctor.Report, error) {
		return h.Machines.DiagnoseDevices(ctx, in.ID, time.Duration(in.Seconds*float64(time.Second)))
	})
	registerAction(a, newOperation("PUT /machines/{id}/next-job", "Name next job"), func(ctx context.Context, in *withBody[nextJob]) error {
		return h.Machines.SetNextJob(ctx, in.ID, in.Body.Job)
	})
	registerJSON(a, newOperation("POST /machines/{id}/sabotage", "Sabotage demo machine"), func(ctx context.Context, in *byID) (sabotage, error) {
		description, err := h.Machines.Sabotage(ctx, in.ID)
		return sabotage{description}, err
	})
}
