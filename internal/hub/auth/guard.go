package auth

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// SignInPath is the page that a browser without a session is sent to, with ?next= the page it asked for.
const SignInPath = "/sign-in"

const contentPolicy = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// Guard refuses requests that come from another site, or that name another host than these. Bare
// addresses and localhost are always allowed: a foreign name that resolves to this server is the
// danger, as its pages would count as our own.
func Guard(hosts []string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if host := parseHostName(r.Host); !isAllowedHost(host, hosts) {
			http.Error(w, fmt.Sprintf("tellwatt does not answer to the name %.100q; add it to hosts in its configuration", host), http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func parseHostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

func isAllowedHost(host string, hosts []string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || slices.ContainsFunc(hosts, func(own string) bool { return parseHostName(own) == host })
}
