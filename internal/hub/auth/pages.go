package auth

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// Protect passes on only requests with the scope that ScopeFor names. It sends a browser without a
// session to the sign-in page.
func (a *Auth) Protect(log *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r, err := a.Authorize(r, ScopeFor(r.Method))
		switch {
		case err == nil:
			next.ServeHTTP(w, r)
		case errors.Is(err, errUnauthenticated) && r.Method == http.MethodGet:
			http.Redirect(w, r, SignInPath+"?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
		default:
			status, text := domain.MapToHTTPError(log, err)
			http.Error(w, text, status)
		}
	})
}
