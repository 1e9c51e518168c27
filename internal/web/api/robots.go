package api

import (
	"bytes"
	"context"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
)

func (a *api) registerRobotRoutes() {
	h := a.hub
	registerJSON(a, newOperation("GET /runs/{id}/suspect-parts", "List suspect parts"), func(ctx context.Context, in *byID) ([]detect.Cycle, error) {
		return h.Runs.ListSuspectParts(ctx, in.ID)
	})
	registerDownload(a, newOperation("GET /runs/{id}/suspect-parts.csv", "Download suspect parts"), "text/csv; charset=utf-8", ".suspect-parts.csv", a.exportSuspectParts)
	registerJSON(a, newOperation("POST /machines/{id}/adjust", "Adjust model"), func(ctx context.Context, in *withBody[models.AdjustmentRequest]) (store.Model, error) {
		return h.Models.Adjust(ctx, in.ID, in.Body)
	})
}

func (a *api) exportSuspectParts(ctx context.Context, id string) ([]byte, error) {
	parts, err := a.hub.Runs.ListSuspectParts(ctx, id)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = report.WritePartsCSV(&content, parts)
	return content.Bytes(), err
}
