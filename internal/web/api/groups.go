package api

import (
	"context"

	"github.com/tellwatt/tellwatt/recording"
)

func (a *api) registerGroupRoutes() {
	registerJSON(a, newOperation("GET /groups/{id}/tolerances", "Get group tolerances"), func(_ context.Context, in *byID) (recording.Tolerances, error) {
		return a.hub.Machines.GroupTolerances(in.ID), nil
	})
	registerAction(a, newOperation("PUT /groups/{id}/tolerances", "Set group tolerances"), func(ctx context.Context, in *withBody[recording.Tolerances]) error {
		return a.hub.Machines.SetGroupTolerances(ctx, in.ID, in.Body)
	})
}
