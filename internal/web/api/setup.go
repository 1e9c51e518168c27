package api

import (
	"context"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/hub/settings"
	"github.com/tellwatt/tellwatt/internal/store"
)

type sinkRequest struct {
	Name string `json:"name,omitempty" doc:"Shown in place of the ID"`
	URL  string `json:"url" doc:"Sent back without its secrets, as it is shown, it stays as it is"`
}

type tokenRequest struct {
	Name  string      `json:"name" doc:"Who or what will use it; the audit log shows this"`
	Scope store.Scope `json:"scope" enum:"read,push,jobs,admin"`
}

type jobName struct {
	Name string `query:"name" required:"true" maxLength:"300" doc:"The file's name on the printer; to remove one version, its ID"`
}

type publicKey struct {
	Key string `json:"key" doc:"For tellwatt verify --key"`
}

func (a *api) registerSetupRoutes() {
	h := a.hub
	registerJSON(a, newOperation("GET /sinks", "List sinks"), func(context.Context, *struct{}) ([]notify.Sink, error) { return h.Notify.ListSinks() })
	registerAction(a, newOperation("PUT /sinks/{id}", "Set sink"), func(ctx context.Context, in *withBody[sinkRequest]) error {
		return h.Notify.PutSink(ctx, store.SinkSpec{ID: in.ID, Name: in.Body.Name, URL: in.Body.URL})
	})
	registerAction(a, newOperation("DELETE /sinks/{id}", "Delete sink"), func(ctx context.Context, in *byID) error { return h.Notify.DeleteSink(ctx, in.ID) })
	registerAction(a, newOperation("POST /sinks/{id}/test", "Test sink"), func(ctx context.Context, in *byID) error { return h.Notify.TestSink(ctx, in.ID) })

	registerJSON(a, newOperation("GET /jobs", "List trusted jobs"), func(context.Context, *struct{}) ([]jobs.Entry, error) { return h.Jobs.List() })
	uploadJob := withFileBody(newOperation("POST /jobs", "Upload trusted job"))
	uploadJob.Security = requireScope(store.Jobs)
	registerJSON(a, uploadJob, func(ctx context.Context, in *jobName) (jobs.Entry, error) {
		return h.Jobs.Add(ctx, in.Name, getRequestBody(ctx))
	})
	registerAction(a, newOperation("DELETE /jobs", "Remove trusted job"), func(ctx context.Context, in *jobName) error { return h.Jobs.Remove(ctx, in.Name) })

	registerJSON(a, newOperation("GET /settings", "Get settings"), func(context.Context, *struct{}) (settings.Settings, error) { return h.Settings.Get() })
	registerAction(a, newOperation("PUT /settings", "Change settings"), func(ctx context.Context, in *body[settings.Settings]) error {
		return h.Settings.Set(ctx, in.Body.Settings)
	})
	registerJSON(a, newOperation("GET /key", "Get public key"), func(context.Context, *struct{}) (publicKey, error) {
		return publicKey{h.PublicKey()}, nil
	})
	registerJSON(a, newOperation("GET /audit", "Read audit log"), func(_ context.Context, in *store.AuditFilter) (store.List[store.AuditEntry], error) {
		return a.auth.AuditLog(*in)
	})

	list := newOperation("GET /tokens", "List tokens")
	list.Security = requireScope(store.Admin)
	registerJSON(a, list, func(context.Context, *struct{}) ([]store.Token, error) { return a.auth.Tokens() })
	registerJSON(a, withCreatedStatus(newOperation("POST /tokens", "Create token")), func(ctx context.Context, in *body[tokenRequest]) (auth.NewToken, error) {
		return a.auth.CreateToken(ctx, in.Body.Name, in.Body.Scope)
	})
	registerAction(a, newOperation("DELETE /tokens/{id}", "Revoke token"), func(ctx context.Context, in *byID) error {
		return a.auth.RevokeToken(ctx, in.ID)
	})
}
