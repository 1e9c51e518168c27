package api

import (
	"context"
	"io"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/alerts"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/store"
)

type runMark struct {
	Good bool `json:"good" doc:"Whether the run is good to train on"`
}

type runOrder struct {
	Order string `json:"order" doc:"The part or order number. An empty one removes it"`
}

func (a *api) registerRunRoutes() {
	h := a.hub
	registerJSON(a, newOperation("GET /runs", "List runs"), func(_ context.Context, in *store.RunFilter) (store.List[store.Run], error) {
		return h.Runs.List(*in)
	})
	registerJSON(a, newOperation("GET /runs/{id}", "Get run"), func(_ context.Context, in *byID) (runs.Run, error) { return h.Runs.Get(in.ID) })
	registerAction(a, newOperation("PATCH /runs/{id}", "Mark run"), func(ctx context.Context, in *withBody[runMark]) error {
		return h.Runs.MarkGood(ctx, in.ID, in.Body.Good)
	})
	registerAction(a, newOperation("DELETE /runs/{id}", "Delete run"), func(ctx context.Context, in *byID) error { return h.Runs.Delete(ctx, in.ID) })
	registerAction(a, newOperation("PUT /runs/{id}/order", "Set order number"), func(ctx context.Context, in *withBody[runOrder]) error {
		return h.Runs.SetOrder(ctx, in.ID, in.Body.Order)
	})
	registerDownload(a, newOperation("GET /runs/{id}/certificate", "Download certificate"), "text/html; charset=utf-8", ".certificate.html", h.Runs.Certificate)
	registerDownload(a, newOperation("GET /runs/{id}/report", "Download report"), "text/html; charset=utf-8", ".html", h.Runs.Report)
	registerDownload(a, newOperation("GET /runs/{id}/record", "Download signed record"), "application/json", ".record.json", func(_ context.Context, id string) ([]byte, error) {
		return h.Runs.SignedRecord(id)
	})
	recording := newOperation("GET /runs/{id}/recording", "Download recording")
	recording.Responses = fileResponse("application/zip")
	huma.Register(a.huma, recording, func(ctx context.Context, in *byID) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(out huma.Context) { a.sendRecording(ctx, out, in.ID) }}, nil
	})
}

func (a *api) sendRecording(ctx context.Context, out huma.Context, id string) {
	hasStarted := false
	err := a.hub.Runs.WriteRecording(ctx, id, func() io.Writer {
		hasStarted = true
		out.SetHeader("Content-Type", "application/zip")
		out.SetHeader("Content-Disposition", formatAttachment(id+".zip"))
		return out.BodyWriter()
	})
	// A truncated zip file has no central directory, so it cannot be mistaken for a complete one.
	if err != nil && !hasStarted {
		status, text := domain.MapToHTTPError(a.log, err)
		_ = huma.WriteErr(a.huma, out, status, text) // The client has disconnected.
	}
}

func (a *api) registerAlertRoutes() {
	h := a.hub
	registerJSON(a, newOperation("GET /alerts", "List alerts"), func(_ context.Context, in *store.AlertFilter) (store.List[store.Alert], error) {
		return h.Alerts.List(*in)
	})
	registerJSON(a, newOperation("GET /alerts/{id}", "Get alert"), func(_ context.Context, in *byID) (alerts.Alert, error) { return h.Alerts.Get(in.ID) })
	registerJSON(a, newOperation("POST /alerts/{id}/acknowledge", "Acknowledge incident"), func(ctx context.Context, in *withBody[*alerts.CloseRequest]) (alerts.Alert, error) {
		return h.Alerts.Acknowledge(ctx, in.ID, valueOrZero(in.Body))
	})
	registerJSON(a, newOperation("POST /alerts/{id}/accept", "Accept change"), func(ctx context.Context, in *withBody[*alerts.CloseRequest]) (alerts.Alert, error) {
		return h.Alerts.Accept(ctx, in.ID, valueOrZero(in.Body))
	})
	registerJSON(a, newOperation("POST /alerts/{id}/false-alarm", "Mark false alarm"), func(ctx context.Context, in *withBody[*alerts.CloseRequest]) (alerts.Alert, error) {
		return h.Alerts.MarkFalseAlarm(ctx, in.ID, valueOrZero(in.Body))
	})
}
