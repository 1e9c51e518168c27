package web

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/web/slicer"
	"github.com/tellwatt/tellwatt/recording"
)

func (s *site) routeFarm(mux *http.ServeMux) {
	mux.Handle("POST /alerts/{id}/accept", s.handleForm(s.acceptChange))
	mux.Handle("POST /runs/{id}/order", s.handleForm(s.setOrder))
	mux.Handle("POST /group-tolerances", s.handleForm(s.setGroupTolerances))
}

func (s *site) acceptChange(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	_, err := s.hub.Alerts.Accept(r.Context(), r.PathValue("id"), parseCloseRequest(r))
	return formResult{message: "Accepted. The run's record shows the change and your name."}, err
}

func (s *site) setOrder(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{message: "Saved."}, s.hub.Runs.SetOrder(r.Context(), r.PathValue("id"), r.PostFormValue("order"))
}

func (s *site) setGroupTolerances(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	tolerances, err := parseTolerances(r, groupPrefix)
	if err == nil {
		err = s.hub.Machines.SetGroupTolerances(r.Context(), r.PostFormValue("for_group"), tolerances)
	}
	return formResult{message: "Saved. They apply from the next print."}, err
}

// The prefixes of the names of form fields.
const (
	machinePrefix = "tolerance_"
	groupPrefix   = "group_tolerance_"
	pausePrefix   = "pause_at_"
)

func parseTolerances(r *http.Request, prefix string) (tolerances recording.Tolerances, err error) {
	for _, field := range tolerances.Fields() {
		if *field.Value, err = parseFormNumber(r, prefix+field.Key); err != nil {
			break
		}
	}
	return tolerances, err
}

// parseFarmFields reads the fields of slicerField, pauseCauseFields and machineToleranceFields into spec.
func parseFarmFields(r *http.Request, spec *store.MachineSpec) (err error) {
	spec.SlicerUploads = r.PostFormValue("slicer_uploads") != ""
	for _, cause := range slices.Concat(machines.Causes[recording.Printer], machines.Causes[recording.Robot]) {
		if r.PostFormValue(pausePrefix+string(cause)) != "" {
			spec.PauseCauses = append(spec.PauseCauses, cause)
		}
	}
	spec.Tolerances, err = parseTolerances(r, machinePrefix)
	return err
}

// getSlicerURL returns a printer's address for slicers, by the name under which the browser reached this server.
func getSlicerURL(r *http.Request, id string) string {
	address := url.URL{Scheme: "http", Host: r.Host, Path: slicer.Prefix + id + "/"}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		address.Scheme = "https"
	}
	return address.String()
}
