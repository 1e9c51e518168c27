package auth

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
)

const (
	cookieName      = "tellwatt_session"
	sessionLifetime = 30 * 24 * time.Hour
)

var (
	errUnauthenticated = domain.New(http.StatusUnauthorized, "sign in, or send a token as Authorization: Bearer TOKEN")
	errInvalidToken    = domain.New(http.StatusUnauthorized, "that is not a valid token")
	errTooManyFailures = domain.New(http.StatusTooManyRequests, "too many wrong tokens; wait a minute")
	errTooManyRequests = domain.New(http.StatusTooManyRequests, "too many requests; the limit is %d a second", requestsPerSecond)
)

// Authorize authenticates a request by bearer token or session, and checks its scope.
// It returns the request with that token in its context.
func (a *Auth) Authorize(r *http.Request, scope store.Scope) (*http.Request, error) {
	token, err := a.authenticate(r)
	if err != nil {
		return r, err
	}
	r = r.WithContext(WithToken(r.Context(), token))
	if !HasScope(r.Context(), scope) {
		return r, domain.New(http.StatusForbidden, "this needs a token with the scope %s", scope)
	}
	if !a.requests.getBucket(token.Name).Allow() {
		return r, errTooManyRequests
	}
	return r, nil
}

// ScopeFor returns the scope that a request needs unless its route says otherwise.
func ScopeFor(method string) store.Scope {
	if method == http.MethodGet || method == http.MethodHead {
		return store.Read
	}
	return store.Admin
}

func (a *Auth) authenticate(r *http.Request) (store.Token, error) {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return a.findToken(r, secret)
	}
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return store.Token{}, errUnauthenticated
	}
	token, err := a.store.TokenBySession(hashSecret(cookie.Value), time.Now())
	if errors.Is(err, domain.ErrNotFound) {
		return token, errUnauthenticated
	}
	return token, err
}

// findToken accepts a valid token even from a rate-limited address. Behind a proxy all share
// one address, and a script with a revoked token must not lock out the others.
func (a *Auth) findToken(r *http.Request, secret string) (store.Token, error) {
	token, err := a.store.TokenByHash(hashSecret(strings.TrimSpace(secret)))
	if !errors.Is(err, domain.ErrNotFound) {
		return token, err
	}
	if !a.failures.getBucket(clientNetwork(r)).Allow() {
		return token, errTooManyFailures
	}
	return token, errInvalidToken
}

// SignIn exchanges a token's secret for a session cookie. An address that has tried too many wrong
// ones is refused whatever it sends.
func (a *Auth) SignIn(w http.ResponseWriter, r *http.Request, secret string) error {
	if a.failures.getBucket("form "+clientNetwork(r)).Tokens() < 1 {
		return errTooManyFailures
	}
	token, err := a.store.TokenByHash(hashSecret(strings.TrimSpace(secret)))
	if errors.Is(err, domain.ErrNotFound) {
		a.failures.getBucket("form " + clientNetwork(r)).Allow()
		return errInvalidToken
	}
	if err != nil {
		return err
	}
	if token.Scope != store.Read && token.Scope != store.Admin {
		return domain.New(http.StatusForbidden, "a token of the scope %s cannot sign in", token.Scope)
	}
	session, now := rand.Text(), time.Now()
	err = a.store.Update(func(tx store.Tx) error {
		return errors.Join(tx.AddSession(hashSecret(session), token.Name, now, now.Add(sessionLifetime)), tx.Audit(token.Name, "sign in", "", ""))
	})
	if err == nil {
		setCookie(w, r, session, int(sessionLifetime.Seconds()))
	}
	return err
}

// SignOut ends the request's session, if it has one.
func (a *Auth) SignOut(w http.ResponseWriter, r *http.Request) error {
	setCookie(w, r, "", -1)
	return a.store.Update(func(tx store.Tx) error {
		for _, cookie := range r.CookiesNamed(cookieName) {
			if err := tx.DeleteSession(hashSecret(cookie.Value)); err != nil {
				return err
			}
		}
		return nil
	})
}

// setCookie uses Lax, so that the link in a notification opens its page.
func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
