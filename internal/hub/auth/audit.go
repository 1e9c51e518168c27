package auth

import (
	"context"
	"time"

	"github.com/tellwatt/tellwatt/internal/store"
)

// Audit logs an action under the name of ctx's token.
func Audit(ctx context.Context, tx store.Tx, action, machine, detail string) error {
	return tx.Audit(TokenFrom(ctx).Name, action, machine, detail)
}

// UpdateWithAudit runs change, which may be nil, in one transaction with its audit log entry.
func UpdateWithAudit(ctx context.Context, db *store.Store, action, machine, detail string, change func(store.Tx) error) error {
	return db.Update(func(tx store.Tx) error {
		if change != nil {
			if err := change(tx); err != nil {
				return err
			}
		}
		return Audit(ctx, tx, action, machine, detail)
	})
}

// TrimAuditLog deletes the entries before a time.
func TrimAuditLog(db *store.Store, before time.Time) error {
	return db.Update(func(tx store.Tx) error { return tx.TrimAudit(before) })
}

// AuditLog returns a page of the audit log, newest first.
func (a *Auth) AuditLog(filter store.AuditFilter) (store.List[store.AuditEntry], error) {
	return a.store.AuditLog(filter)
}
