package api

import (
	"context"
	"io"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

const maxPushBodyBytes = 1 << 20

type pushResponse struct {
	runs.PushResult
	Dropped int `json:"dropped,omitempty" doc:"Malformed claims that were left out; the run has a notice"`
}

type runID struct {
	Run string `json:"run"`
}

func newPushOperation(route, summary string) huma.Operation {
	op := newOperation(route, summary)
	op.Security, op.Tags = requireScope(store.Push), []string{"push"}
	return op
}

func (a *api) registerPushRoutes() {
	h := a.hub
	registerJSON(a, withCreatedStatus(newPushOperation("POST /machines/{id}/run", "Begin run")), func(ctx context.Context, in *withBody[*runs.RunStart]) (runID, error) {
		id, err := h.Runs.BeginPush(ctx, in.ID, valueOrZero(in.Body))
		return runID{id}, err
	})
	// The handler decodes the body itself: validating it against the schema takes longer than checking the samples.
	samples := newPushOperation("POST /machines/{id}/samples", "Push samples")
	registerJSON(a, samples, a.pushSamples)
	a.huma.OpenAPI().Paths[samples.Path].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		"application/json": {Schema: a.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Samples](), true, "")},
	}}
	registerJSON(a, newPushOperation("POST /machines/{id}/run/end", "End run"), func(ctx context.Context, in *byID) (runID, error) {
		id, err := h.Runs.EndPush(ctx, in.ID)
		return runID{id}, err
	})
}

func (a *api) pushSamples(ctx context.Context, in *byID) (pushResponse, error) {
	data, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(getRequestBody(ctx)), maxPushBodyBytes))
	if err != nil {
		return pushResponse{}, domain.Invalid("the body cannot be read: %w", err)
	}
	var decoder sampleDecoder
	result, err := a.hub.Runs.Push(ctx, in.ID, func(header domain.RunHeader) ([]recording.Sample, error) {
		decoder.header = header
		err := decoder.decode(data)
		return decoder.samples, err
	})
	if err == nil && decoder.droppedCount > 0 {
		err = a.hub.Runs.PushNotice(ctx, in.ID, decoder.notice)
	}
	return pushResponse{result, decoder.droppedCount}, err
}
