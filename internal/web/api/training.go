package api

import (
	"context"
	"net/http"

	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/store"
)

type armRequest struct {
	Model string `json:"model,omitempty" doc:"A model's ID, if not the machine's own"`
}

func (a *api) registerTrainingRoutes() {
	h := a.hub
	train := newOperation("POST /machines/{id}/training", "Start training")
	train.DefaultStatus = http.StatusAccepted
	registerJSON(a, train, func(ctx context.Context, in *withBody[*models.TrainingRequest]) (models.Training, error) {
		return h.Models.Train(ctx, in.ID, valueOrZero(in.Body))
	})
	registerJSON(a, newOperation("GET /machines/{id}/training", "Get training"), func(_ context.Context, in *byID) (models.Training, error) {
		return h.Models.Training(in.ID)
	})
	registerJSON(a, newOperation("POST /machines/{id}/undo-training", "Undo training"), func(ctx context.Context, in *byID) (machines.Machine, error) {
		return a.getMachineAfter(in.ID, h.Models.UndoTraining(ctx, in.ID))
	})
	registerJSON(a, newOperation("POST /machines/{id}/arm", "Arm machine"), func(ctx context.Context, in *withBody[*armRequest]) (machines.Machine, error) {
		return a.getMachineAfter(in.ID, h.Models.Arm(ctx, in.ID, valueOrZero(in.Body).Model))
	})
	registerJSON(a, newOperation("POST /machines/{id}/disarm", "Disarm machine"), func(ctx context.Context, in *byID) (machines.Machine, error) {
		return a.getMachineAfter(in.ID, h.Models.Disarm(ctx, in.ID))
	})
	registerJSON(a, newOperation("GET /models", "List models"), func(_ context.Context, in *store.Page) (store.List[store.Model], error) {
		return h.Models.List(*in)
	})
	registerJSON(a, withFileBody(newOperation("POST /models", "Upload model")), func(ctx context.Context, _ *struct{}) (store.Model, error) {
		return h.Models.Add(ctx, getRequestBody(ctx))
	})
	registerJSON(a, newOperation("GET /models/{id}", "Get model"), func(_ context.Context, in *byID) (store.Model, error) {
		return h.Models.Get(in.ID)
	})
	registerDownload(a, newOperation("GET /models/{id}/file", "Download model"), "application/octet-stream", ".model", func(_ context.Context, id string) ([]byte, error) {
		return h.Models.ReadFile(id)
	})
}

// getMachineAfter returns a machine after a change to it, or the change's error.
func (a *api) getMachineAfter(id string, changeErr error) (machines.Machine, error) {
	if changeErr != nil {
		return machines.Machine{}, changeErr
	}
	return a.hub.Machines.Get(id)
}
