package rws

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/icholy/digest"

	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	fake.Register(fake.Device{Name: "rws", Serve: serveIRC5, Password: true})
	fake.Register(fake.Device{Name: "rws-omnicore", Serve: serveOmniCore, Password: true})
}

type fakeController struct {
	*fake.Machine
	protocolVersion

	mu       sync.Mutex
	sessions map[string]bool
}

func newFakeController(machine *fake.Machine, version protocolVersion) *fakeController {
	return &fakeController{Machine: machine, protocolVersion: version, sessions: map[string]bool{}}
}

func serveIRC5(ctx context.Context, machine *fake.Machine) (string, error) {
	controller := newFakeController(machine, version1)
	challenge := digest.Challenge{Realm: "validusers@robapi.abb", QOP: []string{"auth"}, Algorithm: "MD5"}
	hostPort, err := machine.HTTP(ctx, nil, machine.Digest(factoryUser, challenge, controller.routes()))
	return controller.url(hostPort, "version=1"), err
}

func serveOmniCore(ctx context.Context, machine *fake.Machine) (string, error) {
	config, fingerprint, err := fake.SelfSigned("OmniCore")
	if err != nil {
		return "", err
	}
	controller := newFakeController(machine, version2)
	hostPort, err := machine.HTTP(ctx, config, machine.Basic(factoryUser, controller.routes()))
	return controller.url(hostPort, "version=2&fingerprint="+fingerprint), err
}

func (c *fakeController) url(hostPort, options string) string {
	return fmt.Sprintf("rws://%s@%s?%s%s", url.UserPassword(factoryUser, fake.Password), hostPort, options, c.SignalOptions("Local/DRV_1/signal%d"))
}

func (c *fakeController) routes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /rw/motionsystem/mechunits/ROB_1/jointtarget", c.resource(func(now fake.Snapshot) map[string]string {
		fields := map[string]string{"eax_a": "9E+09"}
		for i, angle := range c.Arm(now).Joints {
			fields["rax_"+strconv.Itoa(i+1)] = fmt.Sprint(angle / armdev.Degree)
		}
		return fields
	}))
	for i := range c.Arm(c.Now()).Signals {
		routes.Handle("GET /rw/iosystem/signals/Local/DRV_1/signal"+strconv.Itoa(i), c.resource(func(now fake.Snapshot) map[string]string {
			return map[string]string{"lvalue": fmt.Sprint(c.Arm(now).Signals[i])}
		}))
	}
	routes.Handle("GET /rw/panel/opmode", c.resource(func(now fake.Snapshot) map[string]string {
		if now.State == recording.Manual {
			return map[string]string{"opmode": "MANR"}
		}
		return map[string]string{"opmode": "AUTO"}
	}))
	routes.Handle("GET /rw/panel/speedratio", c.resource(func(now fake.Snapshot) map[string]string {
		return map[string]string{"speedratio": fmt.Sprint(c.Arm(now).Tags.Override)}
	}))
	routes.Handle("GET /rw/rapid/execution", c.resource(func(now fake.Snapshot) map[string]string {
		if now.State == recording.Running || now.State == recording.Unannounced {
			return map[string]string{"ctrlexecstate": "running"}
		}
		return map[string]string{"ctrlexecstate": "stopped"}
	}))
	routes.HandleFunc("POST /rw/rapid/execution", c.stop)
	routes.HandleFunc("POST /rw/rapid/execution/stop", c.stop)
	routes.HandleFunc("GET /logout", func(http.ResponseWriter, *http.Request) {})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.acquireSession(w, r) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

// acquireSession gives a request without a live cookie a new session, if one is left.
func (c *fakeController) acquireSession(w http.ResponseWriter, r *http.Request) bool {
	const cookieName, maxSessions = "-http-session-", 70
	c.mu.Lock()
	defer c.mu.Unlock()
	if cookies := r.CookiesNamed(cookieName); len(cookies) == 1 && c.sessions[cookies[0].Value] {
		if r.URL.Path == "/logout" {
			delete(c.sessions, cookies[0].Value)
		}
		return true
	}
	if len(c.sessions) == maxSessions {
		return false
	}
	session := rand.Text()
	c.sessions[session] = true
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: session, Path: "/"})
	return true
}

func (c *fakeController) resource(fields func(fake.Snapshot) map[string]string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		item := fake.Encode(fields(c.Now()))
		switch {
		case c.protocolVersion == version1 && r.FormValue("json") == "1":
			fmt.Fprintf(w, `{"_embedded":{"_state":[%s]}}`, item)
		case c.protocolVersion == version2 && r.Header.Get("Accept") == acceptVersion2:
			fmt.Fprintf(w, `{"state":[%s]}`, item)
		default:
			w.WriteHeader(http.StatusNotAcceptable)
		}
	})
}

func (c *fakeController) stop(w http.ResponseWriter, r *http.Request) {
	if r.RequestURI != c.stopPath || r.Header.Get("Content-Type") != c.formType || r.PostFormValue("stopmode") != "stop" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.Pause()
	w.WriteHeader(http.StatusNoContent)
}
