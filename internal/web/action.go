package web

import (
	"cmp"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
)

const (
	// scriptHeader marks a form that the script sent, which follows the Location header itself.
	scriptHeader = "Tellwatt-Script"
	flashCookie  = "tellwatt_message"
	maxFormBytes = 64 << 10
)

// formResult says what to show after a form has been accepted.
type formResult struct {
	// next is the redirect target, which shows message. It defaults to the form's page.
	next, message string
	// page, if set, is rendered in place of a redirect.
	page *page
}

type action func(http.ResponseWriter, *http.Request) (formResult, error)

// handleForm serves a form of up to maxFormBytes.
func (s *site) handleForm(do action) http.Handler {
	return s.handleUpload(0, func(w http.ResponseWriter, r *http.Request) (formResult, error) {
		if err := r.ParseForm(); err != nil {
			return formResult{}, domain.Invalid("the form cannot be read: %w", err)
		}
		return do(w, r)
	})
}

// handleUpload serves a form with up to fileBytes of files.
func (s *site) handleUpload(fileBytes int64, do action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes+fileBytes)
		done, err := do(w, r)
		switch {
		case err != nil:
			s.serveError(w, r, err)
		case done.page != nil:
			s.render(w, r, http.StatusOK, *done.page)
		default:
			redirectAfterForm(w, r, done)
		}
	})
}

func redirectAfterForm(w http.ResponseWriter, r *http.Request, done formResult) {
	if done.message != "" {
		setFlashCookie(w, done.message, time.Minute)
	}
	w.Header().Set("Location", cmp.Or(done.next, originOf(r)))
	if r.Header.Get(scriptHeader) != "" {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.WriteHeader(http.StatusSeeOther)
}

func setFlashCookie(w http.ResponseWriter, text string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: flashCookie, Value: url.QueryEscape(text), Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
	})
}

func consumeFlashMessage(w http.ResponseWriter, r *http.Request) string {
	cookie, err := r.Cookie(flashCookie)
	if err != nil {
		return ""
	}
	setFlashCookie(w, "", -time.Second)
	text, _ := url.QueryUnescape(cookie.Value) // A malformed cookie gives an empty message.
	return text
}

// originOf returns the page that a request was sent from.
func originOf(r *http.Request) string {
	return sanitizeLocalURL(cmp.Or(r.URL.Query().Get(originParameter), r.Referer()))
}

// sanitizeLocalURL keeps only an address's path and query, so that it cannot lead to another site.
func sanitizeLocalURL(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "/"
	}
	return (&url.URL{Path: "/" + strings.TrimLeft(parsed.Path, `/\`), RawQuery: parsed.RawQuery}).String()
}

// parseFormNumber returns 0 for an empty field.
func parseFormNumber(r *http.Request, name string) (float64, error) {
	value, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(r.PostFormValue(name)), "0"), 64)
	if err != nil {
		return 0, domain.InvalidField(name, "%.40q is not a number", r.PostFormValue(name))
	}
	return value, nil
}

// forEachFile streams a form's files, of which there must be at least one.
func forEachFile(r *http.Request, use func(*multipart.Part) error) error {
	parts, err := r.MultipartReader()
	files := 0
	for err == nil {
		var part *multipart.Part
		if part, err = parts.NextPart(); err == nil && part.FileName() != "" {
			if err := use(part); err != nil {
				return err
			}
			files++
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return domain.Invalid("the upload cannot be read: %w", err)
	case files == 0:
		return domain.Invalid("choose a file first")
	}
	return nil
}
