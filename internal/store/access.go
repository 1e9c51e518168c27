package store

import (
	"errors"
	"fmt"
	"path"
	"time"
)

// Scope is what a token may do.
type Scope string

// The scopes. Admin includes the others.
const (
	Read  Scope = "read"
	Push  Scope = "push"
	Jobs  Scope = "jobs"
	Admin Scope = "admin"
)

// Token describes a secret, of which only the hash is stored. Its name is who the audit log names.
type Token struct {
	Name    string    `json:"name"`
	Scope   Scope     `json:"scope" enum:"read,push,jobs,admin"`
	Created time.Time `json:"created"`
}

// Tokens returns all tokens.
func (r Reader) Tokens() ([]Token, error) {
	return r.queryAll[Token]("SELECT doc FROM tokens ORDER BY name")
}

// TokenByHash finds the token of a secret.
func (r Reader) TokenByHash(hash []byte) (Token, error) {
	return r.queryOne[Token]("token", "SELECT doc FROM tokens WHERE hash = ?", hash)
}

// TokenBySession finds the token that a live session signed in with.
func (r Reader) TokenBySession(hash []byte, now time.Time) (Token, error) {
	return r.queryOne[Token]("session", "SELECT doc FROM sessions JOIN tokens ON token = name WHERE sessions.hash = ? AND expires > ?", hash, now.Unix())
}

// AddToken stores a token.
func (t Tx) AddToken(token Token, hash []byte) error {
	return t.execWithDocument("INSERT INTO tokens (doc, hash) VALUES (?, ?)", token, hash)
}

// DeleteToken removes a token and its sessions.
func (t Tx) DeleteToken(name string) error { return t.exec("DELETE FROM tokens WHERE name = ?", name) }

// AddSession stores a session, and deletes those that have expired.
func (t Tx) AddSession(hash []byte, token string, now, expires time.Time) error {
	return errors.Join(t.exec("DELETE FROM sessions WHERE expires <= ?", now.Unix()),
		t.exec("INSERT INTO sessions VALUES (?, ?, ?)", hash, token, expires.Unix()))
}

// DeleteSession ends a session.
func (t Tx) DeleteSession(hash []byte) error {
	return t.exec("DELETE FROM sessions WHERE hash = ?", hash)
}

// AuditEntry says who did what.
type AuditEntry struct {
	Time time.Time `json:"time"`
	By   string    `json:"by"`
	// Action is a few words, such as "disarm" or "mark as false alarm".
	Action  string `json:"action"`
	Machine string `json:"machine,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// FormatJobID returns a trusted job's name, and its subdirectory, which tells versions apart.
func FormatJobID(id string) string {
	if directory, name := path.Split(id); directory != "" {
		return fmt.Sprintf("%s (version %s)", name, path.Clean(directory))
	}
	return id
}

// AuditFilter selects entries of the audit log.
type AuditFilter struct {
	Machine string `query:"machine"`
	Page
}

// AuditLog returns a page of the audit log, newest first.
func (r Reader) AuditLog(filter AuditFilter) (List[AuditEntry], error) {
	var where whereClause
	where.add("machine = ?", filter.Machine)
	return r.queryPage[AuditEntry]("audit", where, "id DESC", filter.Page)
}

// Audit adds to the audit log.
func (t Tx) Audit(by, action, machine, detail string) error {
	return t.execWithDocument("INSERT INTO audit (doc) VALUES (?)", AuditEntry{time.Now().UTC(), by, action, machine, detail})
}

// ReassignAudit moves a machine's entries in the audit log to another machine ID.
func (t Tx) ReassignAudit(oldID, newID string) error {
	return t.exec("UPDATE audit SET doc = json_set(doc, '$.machine', ?) WHERE machine = ?", newID, oldID)
}

// TrimAudit deletes the start of the audit log, up to its first entry since a time. It keeps the last.
func (t Tx) TrimAudit(since time.Time) error {
	return t.exec(`DELETE FROM audit WHERE id < coalesce(
		(SELECT id FROM audit WHERE unixepoch(doc ->> 'time') >= ? ORDER BY id LIMIT 1), (SELECT max(id) FROM audit))`, since.Unix())
}

// DeletedMachineName returns the name that a machine had when it was last deleted.
func (r Reader) DeletedMachineName(id string) (string, error) {
	return r.queryOne[string]("machine", "SELECT json_quote(doc ->> 'detail') FROM audit WHERE machine = ? AND doc ->> 'action' = 'delete machine' ORDER BY id DESC LIMIT 1", id)
}
