package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/web/api"
	"github.com/tellwatt/tellwatt/internal/web/slicer"
)

func (s *Server) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", s.config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w (choose another address with --listen)", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host, _ = os.Hostname()
	}
	s.URL = "http://" + net.JoinHostPort(host, fmt.Sprint(address.Port))
	if s.config.TLS.Certificate == "" {
		if !address.IP.IsLoopback() {
			s.log.Warn("tokens cross the network unencrypted; set tls in the configuration, or put a proxy with TLS in front")
		}
		return listener, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.config.TLS.Certificate, s.config.TLS.Key)
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("tls: %w", err)
	}
	s.URL = "https" + s.URL[len("http"):]
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}), nil
}

func (s *Server) serve(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler: s.newHandler(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	s.running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the pages and the API have stopped", "error", err)
		}
	})
	<-ctx.Done()
	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if server.Shutdown(shutdownCtx) != nil {
		server.Close()
	}
}

func (s *Server) newHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(api.Prefix+"/", api.New(s.Hub, s.Auth, s.log))
	mux.Handle(slicer.Prefix, slicer.New(s.Hub, s.Auth, s.log))
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	mux.Handle("/", s.pages())

	// A health check often uses a host name that is not listed, and it reveals nothing.
	open := http.NewServeMux()
	open.HandleFunc("GET /healthz", s.serveHealth)
	open.Handle("/", auth.Guard(s.listAllowedHosts(), http.MaxBytesHandler(mux, domain.MaxJobBytes+1<<20)))
	return withBodyTimeout(bodyReadTimeout, open)
}

// listAllowedHosts lists the names that the server answers to, besides localhost and bare addresses.
func (s *Server) listAllowedHosts() []string {
	hosts := append([]string{s.config.Listen}, s.config.Hosts...)
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name, name+".local")
	}
	if public, err := url.Parse(s.config.URL); err == nil {
		hosts = append(hosts, public.Host)
	}
	return hosts
}

func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if err := s.Hub.CheckHealth(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if _, err := s.Auth.Authorize(r, store.Read); err != nil {
		status, text := domain.MapToHTTPError(s.log, err)
		http.Error(w, text, status)
		return
	}
	promhttp.HandlerFor(s.Hub.Metrics(), promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
