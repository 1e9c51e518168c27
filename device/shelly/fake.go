package shelly

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/icholy/digest"

	"github.com/tellwatt/tellwatt/device/fake"
)

func init() {
	registerFake("shelly", fakePlusPlug)
	registerFake("shelly-gen1", fakePlugS)
}

func registerFake(name string, route func(*http.ServeMux, *fake.Machine)) {
	fake.Register(fake.Device{Name: name, Password: true, Tolerance: 0.05, Serve: func(ctx context.Context, m *fake.Machine) (string, error) {
		mux := http.NewServeMux()
		route(mux, m)
		hostPort, err := m.HTTP(ctx, nil, mux)
		return "shelly://" + fake.Password + "@" + hostPort, err
	}})
}

func newHandler(body func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body()) }
}

func fakePlugS(mux *http.ServeMux, m *fake.Machine) {
	mux.Handle("GET /shelly", newHandler(func() string { return `{"type":"SHPLG-S","auth":true,"num_meters":1}` }))
	mux.Handle("GET /status", m.Basic("admin", newHandler(func() string {
		return fmt.Sprintf(`{"relays":[{"ison":true}],"meters":[{"power":%.2f,"is_valid":true,"total":53210}],"unixtime":%d}`,
			m.Now().Watts, time.Now().Unix())
	})))
}

func fakePlusPlug(mux *http.ServeMux, m *fake.Machine) {
	const id = "shellyplusplugs-fake"
	relay := func() string {
		return fmt.Sprintf(`{"id":0,"output":true,"apower":%.1f,"voltage":230.2,"aenergy":{"total":812.4}}`, m.Now().Watts)
	}
	rpc := http.NewServeMux()
	rpc.Handle("GET /rpc/Switch.GetStatus", newHandler(relay))
	rpc.Handle("GET /rpc/Shelly.GetStatus", newHandler(func() string {
		return fmt.Sprintf(`{"cloud":{"connected":false},"switch:0":%s,"sys":{"unixtime":%d}}`, relay(), time.Now().Unix())
	}))
	mux.Handle("GET /shelly", newHandler(func() string { return `{"id":"` + id + `","gen":2,"auth_en":true}` }))
	mux.Handle("/rpc/", m.Digest("admin", digest.Challenge{Realm: id, Algorithm: "SHA-256", QOP: []string{"auth"}}, rpc))
}
