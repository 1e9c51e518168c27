package alerts

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/store"
)

// Replace makes current the alerts of an ended run that was checked again. Its other alerts are kept
// as superseded, and closed.
func (s *Service) Replace(ctx context.Context, tx store.Tx, row store.Machine, run store.Run, current []detect.Alert) error {
	stored, err := tx.Alerts(store.AlertFilter{Run: run.ID})
	var open []store.Alert
	for _, alert := range stored.Items {
		if index := slices.IndexFunc(current, func(other detect.Alert) bool { return other.ID == alert.ID }); index >= 0 {
			alert.Alert = current[index]
		} else if alert.Superseded = true; alert.State == store.AlertOpen {
			open = append(open, alert)
		}
		err = errors.Join(err, tx.PutAlert(alert))
	}
	err = errors.Join(err, s.closeAlerts(ctx, tx, row, open, store.AlertAcknowledged, "The run was checked again, against a job that was added late."))
	_, raiseErr := s.Raise(tx, row, run, bus.Findings{Alerts: current, Released: time.Now()})
	return errors.Join(err, raiseErr)
}
