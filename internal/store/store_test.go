package store

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestOpenAcceptsAnyPathAndRefusesANewerSchema(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd name #1 100%.db")
	db, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	if mode, err := db.queryOne[int]("mode", "PRAGMA auto_vacuum"); mode != 2 {
		t.Errorf("the database could never shrink: mode %d, %v", mode, err)
	}
	err = db.Update(func(tx Tx) error {
		return tx.exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)")
	})
	if err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}

func TestUnknownKeyInADocumentIsAnError(t *testing.T) {
	db := testenv.Must(Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	defer db.Close()
	testenv.Check(t, db.Update(func(tx Tx) error { return tx.exec(`INSERT INTO runs (doc) VALUES ('{"id": "r", "alert_count": 3}')`) }))
	if _, err := db.Run("r"); err == nil || !strings.Contains(err.Error(), "alert_count") {
		t.Errorf("got %v", err)
	}
}

func TestCommitHookRunsOnlyAfterACommit(t *testing.T) {
	db := testenv.Must(Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	defer db.Close()
	for _, changeErr := range []error{nil, errors.New("refused")} {
		hasRun := false
		err := db.Update(func(tx Tx) error {
			tx.AfterCommit(func() { hasRun = true })
			return changeErr
		})
		if !errors.Is(err, changeErr) || hasRun != (changeErr == nil) {
			t.Errorf("for %v, got %v and hook %v", changeErr, err, hasRun)
		}
	}
}

func TestTrimAuditDeletesOnlyTheOldPrefix(t *testing.T) {
	db, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	testenv.Check(t, err)
	defer db.Close()
	now := time.Now().UTC()
	testenv.Check(t, db.Update(func(tx Tx) (err error) {
		// The fourth was made before the computer had set its clock.
		for _, days := range []int{400, 366, 364, 20000, 1} {
			err = errors.Join(err, tx.execWithDocument("INSERT INTO audit (doc) VALUES (?)", AuditEntry{Time: now.AddDate(0, 0, -days)}))
		}
		return errors.Join(err, tx.TrimAudit(now.AddDate(0, 0, -365)))
	}))
	if left, err := db.AuditLog(AuditFilter{}); err != nil || left.Total != 3 {
		t.Errorf("left %+v, %v", left, err)
	}
}
