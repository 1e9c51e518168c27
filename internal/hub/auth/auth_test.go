package auth

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func newAuthWithTokens(t *testing.T) (a *Auth, admin, reader string) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	a = New(db)
	first, err := a.CreateToken(t.Context(), "büro", store.Admin)
	testenv.Check(t, err)
	second, err := a.CreateToken(t.Context(), "screen", store.Read)
	testenv.Check(t, err)
	return a, first.Secret, second.Secret
}

func newRequestFrom(address string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = address
	return r
}

func TestSessionEndsAtSignOutExpiryAndRevocation(t *testing.T) {
	a, _, reader := newAuthWithTokens(t)
	signIn := func() *http.Request {
		w, r := httptest.NewRecorder(), newRequestFrom("127.0.0.1:1")
		testenv.Check(t, a.SignIn(w, r, " "+reader+"\n"))
		cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		testenv.Check(t, err)
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Value == reader {
			t.Errorf("the cookie: %v", cookie)
		}
		r.AddCookie(cookie)
		return r
	}
	left, kept := signIn(), signIn()
	testenv.Check(t, a.SignOut(httptest.NewRecorder(), left))
	if _, err := a.Authorize(left, store.Read); domain.Status(err) != http.StatusUnauthorized {
		t.Errorf("after signing out: %v", err)
	}
	if r, err := a.Authorize(kept, store.Read); err != nil || TokenFrom(r.Context()).Name != "screen" || HasScope(r.Context(), store.Admin) {
		t.Errorf("the other session: %v", err)
	}
	if _, err := a.store.TokenBySession(hashSecret(kept.Cookies()[0].Value), time.Now().Add(sessionLifetime)); err == nil {
		t.Error("the session never expires")
	}
	testenv.Check(t, a.RevokeToken(t.Context(), "screen"))
	_, err := a.CreateToken(t.Context(), "screen", store.Admin)
	testenv.Check(t, err)
	if _, err := a.Authorize(kept, store.Read); domain.Status(err) != http.StatusUnauthorized {
		t.Errorf("after revoking: %v", err)
	}
}

func TestInvalidTokensRateLimitOneAddress(t *testing.T) {
	a, admin, _ := newAuthWithTokens(t)
	a.failures = newLimiter(1e-9, failureBurst)
	for range failureBurst {
		if err := a.SignIn(httptest.NewRecorder(), newRequestFrom("[fd00::1]:1"), "tw_mistyped"); domain.Status(err) != http.StatusUnauthorized {
			t.Fatal(err)
		}
	}
	if err := a.SignIn(httptest.NewRecorder(), newRequestFrom("[fd00::2]:2"), admin); domain.Status(err) != http.StatusTooManyRequests {
		t.Errorf("from the same network: %v", err)
	}
	testenv.Check(t, a.SignIn(httptest.NewRecorder(), newRequestFrom("127.0.0.1:1"), admin))

	script := newRequestFrom("127.0.0.1:1")
	script.Header.Set("Authorization", "Bearer tw_revoked")
	var err error
	for range failureBurst + 1 {
		_, err = a.Authorize(script, store.Read)
	}
	if domain.Status(err) != http.StatusTooManyRequests {
		t.Errorf("a script with a wrong token: %v", err)
	}
	testenv.Check(t, a.SignIn(httptest.NewRecorder(), newRequestFrom("127.0.0.1:1"), admin))
}

func TestRateLimitIsPerToken(t *testing.T) {
	a, admin, reader := newAuthWithTokens(t)
	a.requests = newLimiter(1e-9, 1)
	for i, test := range []struct {
		secret  string
		refused bool
	}{{reader, false}, {reader, true}, {admin, false}} {
		r := newRequestFrom("127.0.0.1:1")
		r.Header.Set("Authorization", "bearer "+test.secret)
		if _, err := a.Authorize(r, store.Read); (domain.Status(err) == http.StatusTooManyRequests) != test.refused {
			t.Errorf("request %d: %v", i, err)
		}
	}
}

func TestTokenCannotTakeTheSystemName(t *testing.T) {
	a, _, _ := newAuthWithTokens(t)
	for _, name := range []string{System, "", "..", "a\nb", "büro "} {
		if _, err := a.CreateToken(t.Context(), name, store.Read); domain.Status(err) != http.StatusUnprocessableEntity {
			t.Errorf("%q: %v", name, err)
		}
	}
}
