package web

import (
	"net/http"

	"github.com/tellwatt/tellwatt/internal/hub/auth"
)

func signInPage(r *http.Request) (page, error) {
	return page{title: "Sign in", body: signInView(sanitizeLocalURL(r.FormValue("next")))}, nil
}

func (s *site) signIn(w http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{next: sanitizeLocalURL(r.PostFormValue("next"))}, s.auth.SignIn(w, r, r.PostFormValue("token"))
}

func (s *site) signOut(w http.ResponseWriter, r *http.Request) (formResult, error) {
	return formResult{next: auth.SignInPath, message: "You are signed out."}, s.auth.SignOut(w, r)
}
