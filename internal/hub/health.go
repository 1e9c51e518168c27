package hub

import (
	"context"
	"errors"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

const storageCheckInterval = 2 * time.Second

// CheckHealth returns why the hub cannot do its work, or nil. Anyone may see the error.
func (h *Hub) CheckHealth() error {
	if !h.options.Bus.Connected() {
		return errors.New("the link to NATS is down")
	}
	if summary, _ := h.findStorageFault(); summary != "" {
		return errors.New(summary)
	}
	if h.Notify.AreAllSinksFailing() {
		return errors.New("an alert has reached none of the notification sinks")
	}
	return nil
}

// findStorageFault returns a summary that anyone may see, or "", and the cause for the log.
func (h *Hub) findStorageFault() (summary string, cause error) {
	if h.integrityErr != nil {
		return "the database is damaged; restore a backup", h.integrityErr
	}
	if err := errors.Join(h.Runs.FindingsFailure(), h.Notify.OutboxFailure()); err != nil {
		return "alerts cannot be stored or queued; the disk may be full, or the database damaged", err
	}
	if err := errors.Join(h.options.Store.Failure(), h.options.Bus.StorageFailure()); err != nil {
		return "the data directory cannot be written; the disk may be full", err
	}
	return "", nil
}

// monitorStorage announces a storage fault once, bypassing the outbox, and then its end.
func (h *Hub) monitorStorage(ctx context.Context) {
	var cancelAnnouncement context.CancelFunc
	syncutil.Every(ctx, h.options.Log, "announce the state of the storage", storageCheckInterval, func() error {
		switch summary, cause := h.findStorageFault(); {
		case summary != "" && cancelAnnouncement == nil:
			h.options.Log.Error(summary, "error", cause)
			sendCtx, cancel := context.WithCancel(ctx)
			cancelAnnouncement = cancel
			h.background.Go(func() {
				h.Notify.SendDirectly(sendCtx, domain.NewMessage(domain.MessageBlind, "tellwatt cannot be relied on", "Its storage has failed: "+summary+"."))
			})
		case summary == "" && cancelAnnouncement != nil:
			cancelAnnouncement()
			cancelAnnouncement = nil
			return h.AnnounceStorageRecovery()
		}
		return nil
	})
}

// AnnounceStorageRecovery tells people that the storage works again.
func (h *Hub) AnnounceStorageRecovery() error {
	return h.options.Store.Update(func(tx store.Tx) error {
		return h.Notify.Enqueue(tx, domain.NewMessage(domain.MessageRecovered, "tellwatt is watching again", "Its storage works again."))
	})
}
