package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/hub/settings"
	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/store"
)

// CompleteConfig validates a configuration, and returns it with its machines' defaults filled in.
func CompleteConfig(c config.Config) (config.Config, error) {
	c.Machines = slices.Clone(c.Machines)
	seen, meters := map[string]bool{}, machines.MeterOwners{}
	for i := range c.Machines {
		spec, err := machines.CompleteSpec(c.Machines[i].MachineSpec)
		if err == nil && seen[spec.ID] {
			err = errors.New("an earlier machine has the same ID")
		}
		if err == nil {
			err = meters.Claim(spec)
		}
		if err != nil {
			return c, c.LocateError(fmt.Errorf("machine %.63q: %w", spec.Name, err), fmt.Sprint("machines.", i))
		}
		c.Machines[i].MachineSpec, seen[spec.ID] = spec, true
	}
	clear(seen)
	for i, sink := range c.Sinks {
		err := notify.ValidateSink(sink)
		if err == nil && seen[sink.ID] {
			err = errors.New("an earlier sink has the same ID")
		}
		if err != nil {
			return c, c.LocateError(fmt.Errorf("sink: %w", err), fmt.Sprint("sinks.", i))
		}
		seen[sink.ID] = true
	}
	// Each setting is validated beside valid defaults, so that its error has its own line.
	for key, single := range map[string]config.Config{"heartbeat": {Heartbeat: c.Heartbeat}, "keep_days": {KeepDays: c.KeepDays}, "keep_gigabytes": {KeepGigabytes: c.KeepGigabytes}} {
		if err := settings.Validate(single.Settings(store.Settings{KeepDays: 1, KeepGigabytes: 1})); err != nil {
			return c, c.LocateError(err, key)
		}
	}
	return c, c.Validate()
}

// applyConfigFile writes the file's machines, sinks and settings to the database. A start without a
// file keeps those of the last one.
func (s *Server) applyConfigFile(ctx context.Context) error {
	if s.config.Path == "" {
		return nil
	}
	var specs []store.MachineSpec
	for _, machine := range s.config.Machines {
		specs = append(specs, machine.MachineSpec)
	}
	if err := cmp.Or(s.Hub.Settings.Configure(ctx, s.config.Settings(store.Settings{})), s.Hub.Notify.Configure(ctx, s.config.Sinks), s.Hub.Machines.Configure(ctx, specs)); err != nil {
		return err
	}
	return s.armFromFiles(ctx)
}

func (s *Server) armFromFiles(ctx context.Context) error {
	ids := map[string]string{}
	for i, machine := range s.config.Machines {
		if machine.Model == "" {
			continue
		}
		var err error
		if ids[machine.Model] == "" {
			ids[machine.Model], err = s.addModel(ctx, machine.Model)
		}
		if err == nil {
			err = s.Hub.Models.Configure(ctx, machine.ID, ids[machine.Model])
		}
		if err != nil {
			return s.config.LocateError(fmt.Errorf("%s: %w", machine.Model, err), fmt.Sprint("machines.", i))
		}
	}
	return nil
}

func (s *Server) addModel(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	added, err := s.Hub.Models.Add(ctx, file)
	return added.ID, err
}
