package tasmota

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/tellwatt/tellwatt/device/fake"
)

func init() {
	fake.Register(fake.Device{Name: "tasmota", Password: true, Tolerance: 0.5, Serve: func(ctx context.Context, m *fake.Machine) (string, error) {
		hostPort, err := m.HTTP(ctx, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch query := r.URL.Query(); {
			case !strings.HasPrefix(r.Referer(), "http://127.0.0.1"):
				panic(http.ErrAbortHandler)
			case query.Get("user") != "admin" || query.Get("password") != m.Password():
				fmt.Fprint(w, `{"WARNING":"Need user=<username>&password=<password>"}`)
			case r.URL.Path != "/cm" || query.Get("cmnd") != "Status 10":
				fmt.Fprint(w, `{"Command":"Unknown"}`)
			default:
				fmt.Fprintf(w, `{"StatusSNS":{"Time":"2026-03-01T10:00:05","ENERGY":{"Total":4.210,"Power":[%.0f,7],"Voltage":230}}}`, m.Now().Watts)
			}
		}))
		return "tasmota://" + fake.Password + "@" + hostPort, err
	}})
}
