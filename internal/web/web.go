// Package web serves the pages. They are rendered on the server from the hub's services, and every
// form works without script. One small script keeps a page live by fetching it again.
package web

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate -log-level warn

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/model"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type site struct {
	hub             *hub.Hub
	auth            *auth.Auth
	log             *slog.Logger
	partFigures     *asyncCache[[]report.Figure]
	modelDetails    *asyncCache[modelDetails]
	suspectParts    *asyncCache[[]detect.Cycle]
	diagnosisRunner *diagnosisRunner
	router          *http.ServeMux
}

// New returns the pages. They check sessions and scopes themselves, but belong inside auth.Guard.
func New(h *hub.Hub, a *auth.Auth, log *slog.Logger) http.Handler {
	s := &site{
		hub: h, auth: a, log: log, diagnosisRunner: newDiagnosisRunner(h, log), partFigures: newAsyncCache[[]report.Figure](40 * time.Millisecond),
		modelDetails: newAsyncCache[modelDetails](time.Minute), suspectParts: newAsyncCache[[]detect.Cycle](time.Second),
	}
	private := http.NewServeMux()
	s.routeMachines(private)
	s.routeHistory(private)
	s.routeFarm(private)
	s.routeSettings(private)
	private.Handle("/", s.handlePage(func(*http.Request) (page, error) {
		return page{}, domain.New(http.StatusNotFound, "there is no such page")
	}))

	mux := http.NewServeMux()
	s.router = mux
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.Handle("GET "+auth.SignInPath, s.handlePage(signInPage))
	mux.Handle("POST "+auth.SignInPath, s.handleForm(s.signIn))
	mux.Handle("POST /sign-out", s.handleForm(s.signOut))
	mux.Handle("/", a.Protect(log, private))
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		mux.ServeHTTP(w, r)
	}))
}

func (s *site) routeMachines(mux *http.ServeMux) {
	mux.Handle("GET /{$}", s.handlePage(s.overviewPage))
	mux.Handle("GET /add", s.handlePage(s.addMachinePage))
	mux.Handle("POST /add", s.handleForm(s.addMachine))
	mux.Handle("GET /machines/{id}", s.handlePage(s.withMachine(s.livePage)))
	mux.Handle("GET /machines/{id}/setup", s.handlePage(s.withMachine(s.setupPage)))
	mux.Handle("GET /machines/{id}/training", s.handlePage(s.withMachine(s.trainingPage)))
	mux.Handle("GET /machines/{id}/settings", s.handlePage(s.withMachine(s.machineSettingsPage)))
	mux.Handle("POST /machines/{id}/settings", s.handleForm(s.changeMachine))
	mux.Handle("POST /machines/{id}/delete", s.handleForm(s.deleteMachine))
	mux.Handle("POST /machines/{id}/maintenance", s.handleForm(s.setMaintenance))
	mux.Handle("POST /machines/{id}/examine", s.handleForm(s.startDiagnosis))
	mux.Handle("POST /machines/{id}/next-job", s.handleForm(s.setNextJob))
	mux.Handle("POST /machines/{id}/sabotage", s.handleForm(s.sabotage))
	mux.Handle("POST /machines/{id}/train", s.handleForm(s.train))
	mux.Handle("POST /machines/{id}/arm", s.handleForm(s.arm))
	mux.Handle("POST /machines/{id}/disarm", s.handleForm(s.disarm))
	mux.Handle("POST /machines/{id}/undo", s.handleForm(s.undoTraining))
	mux.Handle("POST /machines/{id}/touch-up", s.handleForm(s.approveTouchUp))
	mux.Handle("POST /machines/{id}/tolerances", s.handleForm(s.addTolerance))
	mux.Handle("POST /machines/{id}/tolerances/delete", s.handleForm(s.clearTolerances))
	mux.Handle("POST /machines/{id}/model", s.handleUpload(model.MaxFileBytes, s.uploadModel))
	mux.Handle("GET /jobs", s.handlePage(s.jobsPage))
	mux.Handle("POST /jobs", s.handleUpload(domain.MaxJobBytes, s.addJobs))
	mux.Handle("POST /jobs/remove", s.handleForm(s.removeJob))
	mux.HandleFunc("GET /"+doctor.CalibrationName, serveCalibration)
}

func (s *site) routeHistory(mux *http.ServeMux) {
	mux.Handle("GET /alerts", s.handlePage(s.alertsPage))
	mux.Handle("GET /alerts/{id}", s.handlePage(s.alertPage))
	mux.Handle("POST /alerts/{id}/acknowledge", s.handleForm(s.acknowledge))
	mux.Handle("POST /alerts/{id}/false-alarm", s.handleForm(s.markFalseAlarm))
	mux.Handle("GET /runs", s.handlePage(s.runsPage))
	mux.Handle("GET /runs/{id}", s.handlePage(s.runPage))
	mux.HandleFunc("GET /runs/{id}/report", s.serveReport)
	mux.Handle("POST /runs/{id}/mark", s.handleForm(s.markRun))
	mux.Handle("POST /runs/{id}/train", s.handleForm(s.trainOnRun))
	mux.Handle("POST /runs/{id}/delete", s.handleForm(s.deleteRun))
}

func (s *site) routeSettings(mux *http.ServeMux) {
	mux.Handle("GET /notifications", s.handlePage(s.sinksPage))
	mux.Handle("POST /notifications", s.handleForm(s.addSink))
	mux.Handle("POST /notifications/{id}", s.handleForm(s.editSink))
	mux.Handle("POST /notifications/{id}/test", s.handleForm(s.testSink))
	mux.Handle("POST /notifications/{id}/delete", s.handleForm(s.deleteSink))
	mux.Handle("GET /tokens", s.handlePage(s.tokensPage))
	mux.Handle("POST /tokens", s.handleForm(s.createToken))
	mux.Handle("POST /tokens/revoke", s.handleForm(s.revokeToken))
	mux.Handle("GET /system", s.handlePage(s.systemPage))
	mux.Handle("POST /system", s.handleForm(s.changeSettings))
	mux.Handle("GET /audit", s.handlePage(s.auditPage))
}
