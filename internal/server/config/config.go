// Package config reads the server's configuration file. An unknown key is an error, so that a typo
// cannot quietly switch a check off.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
)

// Role is one of the server's three parts.
type Role = string

// The roles.
const (
	Collector Role = "collector"
	Worker    Role = "worker"
	Hub       Role = "hub"
)

// Config is the configuration of `tellwatt serve`. docs/configuration.md explains each key.
type Config struct {
	Data   string   `yaml:"data"`
	Jobs   string   `yaml:"jobs"`
	Listen string   `yaml:"listen"`
	URL    string   `yaml:"url"`
	Hosts  []string `yaml:"hosts"`
	TLS    TLS      `yaml:"tls"`
	Demo   bool     `yaml:"demo"`

	Machines   []Machine        `yaml:"machines"`
	Sinks      []store.SinkSpec `yaml:"sinks"`
	BlindAfter time.Duration    `yaml:"blind_after"`
	// These replace the stored settings at each start, where they are given.
	Heartbeat     string   `yaml:"heartbeat"`
	KeepDays      *float64 `yaml:"keep_days"`
	KeepGigabytes *float64 `yaml:"keep_gigabytes"`

	Roles     []Role `yaml:"roles"`
	Collector string `yaml:"collector"`
	NATS      NATS   `yaml:"nats"`

	// Path is the file that was loaded, or empty.
	Path  string `yaml:"-"`
	lines map[string]int
}

// Machine is a machine, with the file of the model to arm it with.
type Machine struct {
	store.MachineSpec `yaml:",inline"`
	Model             string `yaml:"model"`
}

// TLS names a certificate and its key, as PEM files.
type TLS struct {
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
}

// NATS says how to reach a fleet's cluster. With no URL, the server runs its own in-process.
type NATS struct {
	URL string `yaml:"url"`
	// NKey is a file from `tellwatt fleet keys`, and Credentials one from a cluster that uses JWTs.
	NKey        string `yaml:"nkey"`
	Credentials string `yaml:"credentials"`
	CA          string `yaml:"ca"`
	TLS         `yaml:",inline"`
	// Replicas is 3 on a cluster and 1 on a lone server, if it is left out.
	Replicas int `yaml:"replicas"`
	// BufferGigabytes bounds the samples that wait in the stream.
	BufferGigabytes float64 `yaml:"buffer_gigabytes"`
}

// Default returns the configuration of a single box on loopback.
func Default() Config {
	return Config{
		Data: string(datadir.DefaultDirectory()), Listen: "127.0.0.1:8470", BlindAfter: 30 * time.Second,
		Roles: []Role{Collector, Worker, Hub}, Collector: bus.LocalCollector, NATS: NATS{BufferGigabytes: 4},
	}
}

// Settings returns the settings that the file names, with the others as in base.
func (c *Config) Settings(base store.Settings) store.Settings {
	return store.Settings{
		Heartbeat: c.Heartbeat, KeepDays: *cmp.Or(c.KeepDays, &base.KeepDays), KeepGigabytes: *cmp.Or(c.KeepGigabytes, &base.KeepGigabytes),
	}
}

// Has reports whether the server has a role.
func (c *Config) Has(role Role) bool { return slices.Contains(c.Roles, role) }

// Validate checks the merged file and flags. Package server checks the machines, sinks and settings.
func (c *Config) Validate() error {
	allRoles := c.Has(Collector) && c.Has(Worker) && c.Has(Hub)
	_, port, listenErr := net.SplitHostPort(c.Listen)
	_, portErr := net.LookupPort("tcp", port)
	public, urlErr := url.Parse(c.URL)
	newError := func(message string, keys ...string) error { return c.LocateError(errors.New(message), keys...) }
	for _, role := range c.Roles {
		if !slices.Contains(Default().Roles, role) {
			return newError(fmt.Sprintf("%q is not a role: use collector, worker or hub", role), "roles")
		}
	}
	switch {
	case len(c.Roles) == 0 || (c.NATS.URL == "" && !allRoles):
		return newError("the roles can run apart only on a NATS cluster; name it with --nats", "roles")
	case !c.Has(Hub) && (c.Demo || len(c.Machines)+len(c.Sinks) > 0):
		return newError("machines, sinks and the demo belong to the hub, and this server is not the hub", "machines", "sinks", "demo")
	case listenErr != nil || portErr != nil:
		return newError(fmt.Sprintf("listen: %q is not of the form HOST:PORT with a port up to 65535, as in 127.0.0.1:8470", c.Listen), "listen")
	case c.URL != "" && (urlErr != nil || public.Host == "" || public.User != nil || strings.Trim(public.Path, "/") != "" || (public.Scheme != "http" && public.Scheme != "https")):
		return newError("url must be of the form https://HOST or http://HOST:PORT", "url")
	case (c.TLS.Certificate == "") != (c.TLS.Key == ""):
		return newError("tls: certificate and key must be given together", "tls")
	case (c.NATS.Certificate == "") != (c.NATS.Key == ""):
		return newError("nats: certificate and key must be given together", "nats.certificate", "nats.key")
	case c.BlindAfter < 0 || c.BlindAfter > time.Hour:
		return newError(fmt.Sprintf("blind_after is %v, expected 0s to 1h", c.BlindAfter), "blind_after")
	case c.NATS.Replicas < 0 || c.NATS.Replicas > 5:
		return newError(fmt.Sprintf("nats: replicas is %d, expected 1 to 5", c.NATS.Replicas), "nats.replicas")
	case !(c.NATS.BufferGigabytes > 0 && c.NATS.BufferGigabytes < 1e6):
		return newError(fmt.Sprintf("nats: buffer_gigabytes is %v, expected above 0 and below a million", c.NATS.BufferGigabytes), "nats.buffer_gigabytes")
	case c.NATS.URL == "" && c.NATS.Replicas > 1:
		return newError("nats: replicas needs a cluster's url", "nats.replicas")
	case c.Collector == bus.PushCollector:
		return newError(fmt.Sprintf("a collector cannot be named %q", c.Collector), "collector")
	}
	return c.LocateError(bus.ValidateName(c.Collector), "collector")
}
