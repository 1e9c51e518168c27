package server

import (
	"net/http"

	"github.com/tellwatt/tellwatt/internal/web"
)

// pages serves every path that the API does not.
func (s *Server) pages() http.Handler { return web.New(s.Hub, s.Auth, s.log) }
