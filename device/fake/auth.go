package fake

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"time"

	"github.com/icholy/digest"

	"github.com/tellwatt/tellwatt/device"
)

// Digest puts a handler behind HTTP digest authentication with the given challenge.
func (m *Machine) Digest(user string, challenge digest.Challenge, next http.Handler) http.Handler {
	challenge.Nonce = rand.Text()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got, err := digest.ParseCredentials(r.Header.Get("Authorization")); err == nil {
			expected, err := digest.Digest(&challenge, digest.Options{
				Method: r.Method, URI: r.RequestURI, Username: user, Password: m.Password(), Cnonce: got.Cnonce, Count: got.Nc,
			})
			if err == nil && got.Response == expected.Response {
				next.ServeHTTP(w, r)
				return
			}
		}
		w.Header().Set("WWW-Authenticate", challenge.String())
		w.WriteHeader(http.StatusUnauthorized)
	})
}

// Basic puts a handler behind HTTP basic authentication.
func (m *Machine) Basic(user string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != user || password != m.Password() {
			w.Header().Set("WWW-Authenticate", `Basic realm="device"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// SelfSigned returns a server's TLS settings with a new certificate, and the value of the option
// fingerprint that trusts it.
func SelfSigned(commonName string) (config *tls.Config, fingerprint string, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, "", err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, "", err
	}
	config = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	return config, device.Fingerprint(certificate), nil
}
