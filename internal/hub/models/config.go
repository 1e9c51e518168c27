package models

import (
	"cmp"
	"context"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
)

// PinConfig gives a printer a copy of its model that expects config in later runs. It can be undone as
// a training can.
func (s *Service) PinConfig(ctx context.Context, id string, config *gcode.Config) error {
	row, err := s.Machines.Row(id)
	if err != nil || row.Model == "" {
		return err
	}
	previous, previousErr := s.Store.Model(row.Model)
	file, err := s.Load(row.Model)
	if err = cmp.Or(previousErr, err); err != nil {
		return err
	}
	file = file.WithConfig(config)
	data, err := file.Marshal()
	if err != nil {
		return err
	}
	pinned, err := s.writeFile(ctx, file, data)
	if err != nil || pinned.ID == previous.ID {
		return err
	}
	pinned.Machine, pinned.Runs, pinned.From = previous.Machine, previous.Runs, previous.ID
	return s.Machines.UpdateRow(ctx, id, "pin configuration", store.FormatModelID(pinned.ID), func(tx store.Tx, row *store.Machine) error {
		if row.Model != previous.ID {
			return domain.Conflict("the model of %s has changed meanwhile; accept the change again", row.Name)
		}
		tx.AfterCommit(func() { s.trainings.forgetFinished(id) })
		isArmed := row.Armed
		err := cmp.Or(tx.PutModel(pinned), armRow(tx, row, pinned.ID))
		row.Armed = isArmed
		return err
	})
}
