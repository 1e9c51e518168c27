package store

import (
	"database/sql/driver"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// SQLite's own lower and LIKE fold only ASCII letters.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("matches_search", 2, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		text, _ := args[0].(string) // NULL is as good as empty.
		query, _ := args[1].(string)
		return domain.MatchesSearch(text, query), nil
	})
}

// queryAll decodes the first column of each row as JSON. An unknown key is an error, so that a
// renamed field cannot silently become its zero value.
func (r Reader) queryAll[T any](query string, args ...any) (_ []T, err error) {
	defer func() {
		if sqliteErr, ok := errors.AsType[*sqlite.Error](err); ok && sqliteErr.Code() == sqlite3.SQLITE_CORRUPT {
			err = fmt.Errorf("the database is damaged; restore a backup: %w", err)
		}
	}()
	rows, err := r.db.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := []T{}
	for rows.Next() {
		var document []byte
		var value T
		if err := rows.Scan(&document); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(document, &value, json.RejectUnknownMembers(true)); err != nil {
			return nil, fmt.Errorf("the database holds a %T that is corrupt or from a newer tellwatt: %w", value, err)
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// queryOne returns the first row of a query. If there is none, the error starts with description.
func (r Reader) queryOne[T any](description, query string, args ...any) (value T, err error) {
	values, err := r.queryAll[T](query, args...)
	if err != nil {
		return value, err
	}
	if len(values) == 0 {
		return value, fmt.Errorf("%s %w", description, domain.ErrNotFound)
	}
	return values[0], nil
}

func (r Reader) getByID[T any](table, id string) (T, error) {
	return r.queryOne[T](fmt.Sprintf("%s %.80q", strings.TrimSuffix(table, "s"), id), "SELECT doc FROM "+table+" WHERE id = ?", id)
}

func (t Tx) upsert[T any](table string, value T) error {
	return t.execWithDocument("INSERT INTO "+table+" (doc) VALUES (?) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc", value)
}

// execWithDocument runs a statement whose first argument is value as JSON. It encodes with version 1
// because the notices table detects duplicates by their bytes.
func (t Tx) execWithDocument[T any](statement string, value T, args ...any) error {
	document, err := jsonv1.Marshal(value)
	if err != nil {
		return err
	}
	return t.exec(statement, append([]any{string(document)}, args...)...)
}

func (t Tx) exec(statement string, args ...any) error {
	_, err := t.db.Exec(statement, args...)
	return err
}

// Page selects part of a list. A Limit of 0 means no limit.
type Page struct {
	Offset int `query:"offset" minimum:"0"`
	Limit  int `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// List is one page of a longer list.
type List[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total" doc:"How many match, on all pages"`
}

// whereClause is a conjunction of conditions, with their arguments.
type whereClause struct {
	conditions []string
	args       []any
}

// add appends a condition on one value, unless the value is empty.
func (w *whereClause) add(condition, value string) {
	if value != "" {
		w.conditions, w.args = append(w.conditions, condition), append(w.args, value)
	}
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// addSearch appends the condition that a column contains word, or that the row's machine is in the JSON
// array machineIDs. ASCII text is matched with LIKE, which is three times faster than a call into Go.
func (w *whereClause) addSearch(column, word string, machineIDs []byte) {
	w.conditions = append(w.conditions, fmt.Sprintf(`(iif(? AND length(%[1]s) = octet_length(%[1]s), %[1]s LIKE ? ESCAPE '\', matches_search(%[1]s, ?))
		OR machine IN (SELECT value FROM json_each(nullif(?, ''))))`, column))
	w.args = append(w.args, utf8.RuneCountInString(word) == len(word), "%"+likeEscaper.Replace(word)+"%", word, string(machineIDs))
}

func (r Reader) queryPage[T any](table string, where whereClause, order string, page Page) (List[T], error) {
	from := " FROM " + table
	if len(where.conditions) > 0 {
		from += " WHERE " + strings.Join(where.conditions, " AND ")
	}
	total, err := r.queryOne[int](table, "SELECT count(*)"+from, where.args...)
	if err != nil {
		return List[T]{}, err
	}
	if page.Limit == 0 {
		page.Limit = -1
	}
	items, err := r.queryAll[T]("SELECT doc"+from+" ORDER BY "+order+" LIMIT ? OFFSET ?", append(where.args, page.Limit, page.Offset)...)
	return List[T]{items, total}, err
}
