// Package api is the REST interface to the hub, with its OpenAPI document.
package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
)

// Prefix is the path under which the API is served.
const Prefix = "/api/v1"

type api struct {
	huma huma.API
	hub  *hub.Hub
	auth *auth.Auth
	log  *slog.Logger
}

// New returns the API. Every operation checks its own scope.
func New(h *hub.Hub, access *auth.Auth, log *slog.Logger) http.Handler {
	config := huma.DefaultConfig("tellwatt", "1")
	config.Info.Description = "Tells when a 3D printer or robot is not doing the job you gave it."
	config.Servers = []*huma.Server{{URL: Prefix}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	// The viewer would load scripts from another site. A misspelt filter must not match everything.
	config.DocsPath, config.SchemasPath, config.CreateHooks, config.RejectUnknownQueryParameters = "", "", nil, true
	config.Transformers = []huma.Transformer{removeErrorValues}
	mux := http.NewServeMux()
	a := &api{humago.NewWithPrefix(mux, Prefix, config), h, access, log}
	a.huma.UseMiddleware(a.authorizeRequest)
	a.registerMachineRoutes()
	a.registerTrainingRoutes()
	a.registerGroupRoutes()
	a.registerRunRoutes()
	a.registerRobotRoutes()
	a.registerAlertRoutes()
	a.registerPushRoutes()
	a.registerSetupRoutes()
	return mux
}

// schemaName distinguishes types that have the same name in two packages.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	prefixes := map[string]string{"store": "Stored", "doctor": "Doctor", "jobs": "Job"}
	return prefixes[path.Base(t.PkgPath())] + huma.DefaultSchemaNamer(t, hint)
}

// removeErrorValues removes the offending values from validation errors, since they may be secrets.
func removeErrorValues(_ huma.Context, _ string, body any) (any, error) {
	if problem, ok := body.(*huma.ErrorModel); ok {
		for _, detail := range problem.Errors {
			detail.Value = nil
		}
	}
	return body, nil
}

type requestKey struct{}

func (a *api) authorizeRequest(ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	r, err := a.auth.Authorize(r, store.Scope(ctx.Operation().Security[0]["token"][0]))
	if err != nil {
		status, text := domain.MapToHTTPError(a.log, err)
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = huma.WriteErr(a.huma, ctx, status, text) // The client has disconnected.
		return
	}
	// That is the Content-Type of any curl -d request.
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		r.Header.Set("Content-Type", "application/json")
	}
	next(huma.WithContext(ctx, context.WithValue(r.Context(), requestKey{}, r)))
}

// getRequestBody returns the body of a request that is too large to hold in memory.
func getRequestBody(ctx context.Context) io.Reader {
	return ctx.Value(requestKey{}).(*http.Request).Body
}

// newOperation describes a route such as "GET /machines/{id}".
func newOperation(route, summary string) huma.Operation {
	method, routePath, _ := strings.Cut(route, " ")
	return huma.Operation{
		Method: method, Path: routePath, Summary: summary, OperationID: strings.ReplaceAll(strings.ToLower(summary), " ", "-"),
		Tags: []string{strings.Split(routePath, "/")[1]}, Security: requireScope(auth.ScopeFor(method)),
	}
}

func requireScope(scope store.Scope) []map[string][]string {
	return []map[string][]string{{"token": {string(scope)}}}
}

func (a *api) toHumaError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return huma.NewError(domain.MapToHTTPError(a.log, err))
}

type body[T any] struct{ Body T }

// registerJSON registers an operation that returns JSON.
func registerJSON[In, Out any](a *api, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx, in)
		return &body[Out]{out}, a.toHumaError(err)
	})
}

// registerAction registers an operation that returns nothing.
func registerAction[In any](a *api, op huma.Operation, handle func(context.Context, *In) error) {
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*struct{}, error) { return nil, a.toHumaError(handle(ctx, in)) })
}

type file struct {
	Type        string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

// registerDownload registers an operation that returns a file, named after the ID in its path.
func registerDownload(a *api, op huma.Operation, mediaType, extension string, read func(context.Context, string) ([]byte, error)) {
	op.Responses = fileResponse(mediaType)
	huma.Register(a.huma, op, func(ctx context.Context, in *byID) (*file, error) {
		data, err := read(ctx, in.ID)
		return &file{mediaType, formatAttachment(in.ID + extension), data}, a.toHumaError(err)
	})
}

func fileResponse(mediaType string) map[string]*huma.Response {
	return map[string]*huma.Response{"200": {Description: "The file", Content: map[string]*huma.MediaType{mediaType: {}}}}
}

func formatAttachment(name string) string {
	return mime.FormatMediaType("attachment", map[string]string{"filename": name})
}

// withFileBody declares that an operation's body is a file.
func withFileBody(op huma.Operation) huma.Operation {
	op.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/octet-stream": {}}}
	return withCreatedStatus(op)
}

func withCreatedStatus(op huma.Operation) huma.Operation {
	op.DefaultStatus = http.StatusCreated
	return op
}

type byID struct {
	ID string `path:"id" maxLength:"100"`
}

// withBody is an ID and a JSON body. A body of pointer type may be left out.
type withBody[T any] struct {
	ID   string `path:"id" maxLength:"100"`
	Body T
}

// valueOrZero returns an optional body, or its zero value.
func valueOrZero[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}
