package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

func (s *site) listGroups() ([]string, error) {
	all, err := s.hub.Machines.List(machines.Filter{Limit: 1})
	return all.Groups, err
}

func (s *site) addMachinePage(*http.Request) (page, error) {
	groups, err := s.listGroups()
	return page{"Add a machine", machinesSection, slowRefresh, addMachineView(groups)}, err
}

func (s *site) machineSettingsPage(r *http.Request, m machines.Machine) (page, error) {
	groups, err := s.listGroups()
	return page{m.Name + ": settings", machinesSection, slowRefresh, machineSettingsView(m, groups, farmCards(m, getSlicerURL(r, m.ID), s.hub.Machines.GroupTolerances(m.Group)))}, err
}

func parseMachineSpec(r *http.Request) (store.MachineSpec, error) {
	value := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	spec := store.MachineSpec{
		ID: cmp.Or(r.PathValue("id"), value("id")), Name: value("name"), Group: value("group"),
		Kind: recording.Kind(value("kind")), Collector: value("collector"), Pause: value("pause") != "",
	}
	for _, url := range r.PostForm["devices"] {
		spec.Devices = append(spec.Devices, strings.TrimSpace(url))
	}
	var minutesErr, wattsErr error
	spec.RunMinutes, minutesErr = parseFormNumber(r, "run_minutes")
	spec.BusyWatts, wattsErr = parseFormNumber(r, "busy_watts")
	farmErr := parseFarmFields(r, &spec)
	return spec, cmp.Or(minutesErr, wattsErr, farmErr)
}

func (s *site) addMachine(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	spec, err := parseMachineSpec(r)
	if err != nil {
		return formResult{}, err
	}
	m, err := s.hub.Machines.Add(r.Context(), spec)
	return formResult{next: machineLink(m.ID, "setup"), message: m.Name + " is added."}, err
}

func (s *site) changeMachine(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	spec, err := parseMachineSpec(r)
	if err == nil {
		_, err = s.hub.Machines.Update(r.Context(), spec)
		s.diagnosisRunner.discard(spec.ID)
	}
	return formResult{message: "Saved."}, err
}

func (s *site) deleteMachine(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{next: "/", message: "The machine is deleted. Its history stays."}, s.hub.Machines.Delete(r.Context(), r.PathValue("id"))
}

func (s *site) setMaintenance(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	duration, err := time.ParseDuration(cmp.Or(r.PostFormValue("length"), "0"))
	if err != nil {
		return formResult{}, domain.InvalidField("length", "%.40q is not a duration such as 30m or 4h", r.PostFormValue("length"))
	}
	_, err = s.hub.Machines.SetMaintenance(r.Context(), r.PathValue("id"), duration, r.PostFormValue("reason"))
	if duration == 0 {
		return formResult{message: "Maintenance has ended."}, err
	}
	return formResult{message: "Maintenance has begun, and will end by itself."}, err
}

type deviceField struct{ url, example string }

// listDeviceFields returns the form's URL fields: one for a robot's feed, or two for a meter and a host.
func listDeviceFields(spec store.MachineSpec) []deviceField {
	fields := []deviceField{{example: "shelly://plug.example"}, {example: "moonraker://printer.example"}}
	if spec.Kind == recording.Robot {
		fields = []deviceField{{example: "rtde://robot.example"}}
	}
	fields = append(fields, make([]deviceField, max(len(spec.Devices)-len(fields), 0))...)
	for i, url := range spec.Devices {
		fields[i].url = url
	}
	return fields
}

// listSchemes lists the kinds of device of one source that a server can read.
func listSchemes(source recording.Source) []device.Scheme {
	return slices.DeleteFunc(device.Schemes(), func(scheme device.Scheme) bool { return scheme.Source != source || scheme.Finite })
}

// explicitCollector returns "" for the default collectors.
func explicitCollector(spec store.MachineSpec) string {
	if spec.Collector == machines.LocalCollector || spec.Collector == machines.PushCollector {
		return ""
	}
	return spec.Collector
}
