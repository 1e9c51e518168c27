package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
)

func (s *site) sinksPage(*http.Request) (page, error) {
	sinks, err := s.hub.Notify.ListSinks()
	return page{"Notifications", settingsSection, slowRefresh, sinksView(sinks)}, err
}

func (s *site) addSink(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	spec := store.SinkSpec{Name: strings.TrimSpace(r.PostFormValue("name")), URL: strings.TrimSpace(r.PostFormValue("url"))}
	sinks, err := s.hub.Notify.ListSinks()
	if err != nil {
		return formResult{}, err
	}
	namesByID := map[string]string{}
	for _, sink := range sinks {
		namesByID[sink.ID] = cmp.Or(sink.Name, sink.ID)
	}
	if spec.ID, err = domain.NewUniqueID(spec.Name, namesByID); err != nil {
		return formResult{}, err
	}
	return formResult{message: "Added. Send a test to see that it works."}, s.hub.Notify.PutSink(r.Context(), spec)
}

func (s *site) editSink(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	spec := store.SinkSpec{ID: r.PathValue("id"), Name: strings.TrimSpace(r.PostFormValue("name")), URL: strings.TrimSpace(r.PostFormValue("url"))}
	return formResult{message: "Saved. Send a test to see that it works."}, s.hub.Notify.PutSink(r.Context(), spec)
}

func (s *site) testSink(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{message: "The test was sent. Look for it at the other end."}, s.hub.Notify.TestSink(r.Context(), r.PathValue("id"))
}

func (s *site) deleteSink(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{message: "Removed."}, s.hub.Notify.DeleteSink(r.Context(), r.PathValue("id"))
}

func (s *site) tokensPage(r *http.Request) (page, error) {
	if !canEdit(r.Context()) {
		return page{}, domain.New(http.StatusForbidden, "only an admin token can see the tokens")
	}
	return s.buildTokensPage(auth.NewToken{})
}

// buildTokensPage has no updates, since the first would take a new token's secret away.
func (s *site) buildTokensPage(created auth.NewToken) (page, error) {
	tokens, err := s.auth.Tokens()
	return page{title: "Tokens", section: settingsSection, body: tokensView(tokens, created)}, err
}

func (s *site) createToken(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	created, err := s.auth.CreateToken(r.Context(), strings.TrimSpace(r.PostFormValue("name")), store.Scope(r.PostFormValue("scope")))
	if err != nil {
		return formResult{}, err
	}
	shown, err := s.buildTokensPage(created)
	return formResult{page: &shown}, err
}

func (s *site) revokeToken(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{message: "Revoked, with its sessions."}, s.auth.RevokeToken(r.Context(), r.PostFormValue("name"))
}

func (s *site) systemPage(*http.Request) (page, error) {
	settings, err := s.hub.Settings.Get()
	return page{"System", settingsSection, slowRefresh, systemView(settings, s.hub.PublicKey())}, err
}

func (s *site) changeSettings(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	days, daysErr := parseFormNumber(r, "keep_days")
	gigabytes, gigabytesErr := parseFormNumber(r, "keep_gigabytes")
	if err := cmp.Or(daysErr, gigabytesErr); err != nil {
		return formResult{}, err
	}
	settings := store.Settings{Heartbeat: strings.TrimSpace(r.PostFormValue("heartbeat")), KeepDays: days, KeepGigabytes: gigabytes}
	return formResult{message: "Saved."}, s.hub.Settings.Set(r.Context(), settings)
}

func (s *site) auditPage(r *http.Request) (page, error) {
	l := parseListQuery(r, rowsPerPage)
	entries, err := s.auth.AuditLog(store.AuditFilter{Machine: l.Get("machine"), Page: l.Page})
	return page{"Audit log", settingsSection, slowRefresh, auditView(l, entries, s.listMachineOptions(l), s.hub.Machines.Name)}, err
}
