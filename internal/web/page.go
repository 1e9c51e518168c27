package web

import (
	"bytes"
	"context"
	"net/http"

	"github.com/a-h/templ"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
)

// section is an entry of the main menu. Its value is the path of its first page.
type section string

const (
	machinesSection section = "/"
	alertsSection   section = "/alerts"
	historySection  section = "/runs"
	jobsSection     section = "/jobs"
	settingsSection section = "/notifications"
)

// refreshInterval is the period of a page's refresh in seconds. 0 disables it.
type refreshInterval int

const (
	fastRefresh refreshInterval = 1
	slowRefresh refreshInterval = 5
)

type page struct {
	title           string
	section         section
	refreshInterval refreshInterval
	body            templ.Component
}

// layoutData holds what every page shows around its body.
type layoutData struct {
	isSignedIn  bool
	openAlerts  int
	healthError string
	message     string
}

// refreshHeader marks a request that refreshes an open page.
const refreshHeader = "Tellwatt-Update"

func (s *site) handlePage(build func(*http.Request) (page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := build(r)
		if err != nil {
			s.serveError(w, r, err)
			return
		}
		s.render(w, r, http.StatusOK, p)
	})
}

func (s *site) render(w http.ResponseWriter, r *http.Request, status int, p page) {
	common, err := s.loadLayoutData(r.Context())
	if r.Header.Get(refreshHeader) == "" {
		common.message = consumeFlashMessage(w, r)
	}
	var out bytes.Buffer
	if err == nil {
		err = layout(p, common).Render(r.Context(), &out)
	}
	if rejected, ok := r.Context().Value(rejectionKey{}).(*rejection); ok && err == nil {
		if status = rejected.status; !rejected.restoreForm(&out) {
			out.Reset()
			err = layout(rejected.errorPage(), common).Render(r.Context(), &out)
		}
	}
	if r.Context().Err() != nil {
		// The client may still be listening, as after a stalled form, and an empty response would have status 200.
		if status == http.StatusOK {
			status = http.StatusServiceUnavailable
		}
		http.Error(w, http.StatusText(status), status)
		return
	}
	if err != nil {
		status, text := domain.MapToHTTPError(s.log, err)
		http.Error(w, text, status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // The client has disconnected.
}

func (s *site) loadLayoutData(ctx context.Context) (layoutData, error) {
	if !auth.HasScope(ctx, store.Read) {
		return layoutData{}, nil
	}
	open, err := s.hub.Alerts.List(store.AlertFilter{State: store.AlertOpen, Limit: 1})
	common := layoutData{isSignedIn: true, openAlerts: open.Total}
	if healthError := s.hub.CheckHealth(); healthError != nil {
		// The page must name the fault even if it keeps the alerts from being counted.
		common.healthError, err = formatSentence(healthError.Error()), nil
	}
	return common, err
}

// canEdit reports whether to render the forms. auth.Protect enforces the scope.
func canEdit(ctx context.Context) bool { return auth.HasScope(ctx, store.Admin) }
