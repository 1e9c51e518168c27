// Package store keeps the hub's machines, runs, alerts and queues in SQLite.
//
// The JSON of its types is both the stored format and the API's, so a field may be added, but
// renaming one needs a migration.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

//go:embed migrations
var migrations embed.FS

// Store is the database. Its own methods read; Update writes.
type Store struct {
	Reader
	readers, writer *sql.DB
	failure         atomic.Pointer[error]
}

// Reader holds the queries that change nothing.
type Reader struct{ db querier }

// Tx is a transaction. Its reads see its own writes.
type Tx struct {
	Reader
	commitHooks *[]func()
}

// AfterCommit registers a function to call if the transaction commits.
func (t Tx) AfterCommit(hook func()) { *t.commitHooks = append(*t.commitHooks, hook) }

type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
	Exec(query string, args ...any) (sql.Result, error)
}

// Open opens or creates the database, and brings its schema up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	// It holds passwords, and SQLite gives its other files the mode of this one.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	file.Close()
	// With one connection, writers queue instead of polling for a lock.
	writer, err := connect(path, 1, "auto_vacuum(incremental)", "journal_mode(wal)", "synchronous(full)",
		"foreign_keys(on)", "journal_size_limit(16777216)")
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, writer); err != nil {
		writer.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	readers, err := connect(path, 4, "query_only(on)")
	if err != nil {
		writer.Close()
		return nil, err
	}
	return &Store{Reader: Reader{readers}, readers: readers, writer: writer}, nil
}

func connect(path string, connections int, pragmas ...string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options := url.Values{"_pragma": append(pragmas, "busy_timeout(30000)"), "_txlock": {"immediate"}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > latest {
		return errors.New("a newer tellwatt has used this database; install that version or a later one")
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (s *Store) Close() error { return errors.Join(s.readers.Close(), s.writer.Close()) }

// Update runs change in a transaction, which is on disk when Update returns nil.
func (s *Store) Update(change func(Tx) error) error {
	err := s.transact(change)
	if _, failed := errors.AsType[*sqlite.Error](err); failed || err == nil {
		s.failure.Store(&err)
	}
	return err
}

func (s *Store) transact(change func(Tx) error) error {
	tx, err := s.writer.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit there is nothing to roll back.
	var commitHooks []func()
	if err := change(Tx{Reader{tx}, &commitHooks}); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	for _, hook := range commitHooks {
		hook()
	}
	return nil
}

// CheckIntegrity reads every page of the database, and returns the first corruption that it finds.
func (s *Store) CheckIntegrity() error {
	var result string
	if err := s.readers.QueryRow("PRAGMA quick_check(1)").Scan(&result); err != nil || result == "ok" {
		return err
	}
	return errors.New(result)
}

// Failure returns why the database cannot be written, as on a full disk, or nil. After a refused
// Update it tries a write of its own, since no other may come.
func (s *Store) Failure() error {
	if err := s.failure.Load(); err == nil || *err == nil {
		return nil
	}
	return s.Update(func(tx Tx) error { return tx.putSingleton("probe", time.Now()) })
}

// Shrink returns some of the database's free pages to the file system.
func (s *Store) Shrink() error {
	_, err := s.writer.Exec("PRAGMA incremental_vacuum(20000)")
	return err
}

// Snapshot writes a consistent copy of the database at path, which may be in use, to a new file.
func Snapshot(ctx context.Context, path, copyPath string) error {
	db, err := connect(path, 1)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", copyPath)
	return err
}
