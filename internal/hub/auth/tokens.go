// Package auth owns the tokens, sessions and audit tables, and authorizes requests.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
)

// System is the actor that the audit log names for what no token did. No token can have this name.
const System = "(tellwatt)"

// Auth holds the tokens and sessions.
type Auth struct {
	store    *store.Store
	failures *limiter
	requests *limiter
}

// New returns the tokens and sessions in a store.
func New(db *store.Store) *Auth {
	return &Auth{store: db, failures: newLimiter(failuresPerSecond, failureBurst), requests: newLimiter(requestsPerSecond, requestBurst)}
}

type tokenKey struct{}

// WithToken returns a context that carries an authenticated token.
func WithToken(ctx context.Context, token store.Token) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// TokenFrom returns ctx's token. Outside a request, it is named System and has no scope.
func TokenFrom(ctx context.Context) store.Token {
	if token, ok := ctx.Value(tokenKey{}).(store.Token); ok {
		return token
	}
	return store.Token{Name: System}
}

// HasScope reports whether ctx's token has a scope.
func HasScope(ctx context.Context, scope store.Scope) bool {
	has := TokenFrom(ctx).Scope
	return has == scope || has == store.Admin
}

// NewToken is a token with its secret, which is shown this once.
type NewToken struct {
	store.Token
	Secret string `json:"secret"`
}

// validateName accepts any visible text that can be a path segment of the API.
func validateName(name string) error {
	isInvisible := func(r rune) bool { return !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r) }
	switch {
	case strings.Trim(name, " .") == "":
		return domain.InvalidField("name", "a name is required")
	case name == System:
		return domain.InvalidField("name", "%q is reserved", name)
	case strings.TrimSpace(name) != name || !utf8.ValidString(name) || strings.ContainsFunc(name, isInvisible):
		return domain.InvalidField("name", "%.100q has an invisible character, or a space at one end", name)
	}
	return domain.ValidateLength("name", name, domain.MaxNameBytes)
}

// Tokens lists the tokens.
func (a *Auth) Tokens() ([]store.Token, error) { return a.store.Tokens() }

// CreateToken makes a token.
func (a *Auth) CreateToken(ctx context.Context, name string, scope store.Scope) (NewToken, error) {
	if err := validateName(name); err != nil {
		return NewToken{}, err
	}
	if !slices.Contains([]store.Scope{store.Read, store.Push, store.Jobs, store.Admin}, scope) {
		return NewToken{}, domain.InvalidField("scope", "%.20q is invalid, expected read, push, jobs or admin", scope)
	}
	token := NewToken{store.Token{Name: name, Scope: scope, Created: time.Now().UTC()}, "tw_" + rand.Text()}
	return token, a.store.Update(func(tx store.Tx) error {
		tokens, err := tx.Tokens()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(tokens, func(t store.Token) bool { return t.Name == name }) {
			return &domain.FieldError{Key: "name", Err: domain.Conflict("%q is already in use", name)}
		}
		if err := tx.AddToken(token.Token, hashSecret(token.Secret)); err != nil {
			return err
		}
		return Audit(ctx, tx, "create token", "", fmt.Sprintf("%s (%s)", name, scope))
	})
}

// RevokeToken deletes a token and ends its sessions.
func (a *Auth) RevokeToken(ctx context.Context, name string) error {
	return a.store.Update(func(tx store.Tx) error {
		tokens, err := tx.Tokens()
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(tokens, func(t store.Token) bool { return t.Name == name }) {
			return fmt.Errorf("token %.80q %w", name, domain.ErrNotFound)
		}
		if !slices.ContainsFunc(tokens, func(t store.Token) bool { return t.Name != name && t.Scope == store.Admin }) {
			return domain.Conflict("%q is the last admin token; create another first", name)
		}
		if err := tx.DeleteToken(name); err != nil {
			return err
		}
		return Audit(ctx, tx, "revoke token", "", name)
	})
}

// hashSecret needs no salt or stretching, since every secret is 128 random bits.
func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
