package homeassistant

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/tellwatt/tellwatt/device/fake"
)

func init() {
	fake.Register(fake.Device{Name: "homeassistant", Password: true, Tolerance: 0.05, Serve: func(ctx context.Context, m *fake.Machine) (string, error) {
		const entity = "sensor.printer_power"
		hostPort, err := m.HTTP(ctx, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch now := m.Now(); {
			case r.Header.Get("Authorization") != "Bearer "+m.Password():
				http.Error(w, "401: Unauthorized", http.StatusUnauthorized)
			case r.URL.Path == "/api/template":
				fmt.Fprint(w, time.UnixMicro(int64(now.Time*1e6)).UTC().Format(time.RFC3339Nano))
			case r.URL.Path != "/api/states/"+entity:
				http.Error(w, `{"message":"Entity not found."}`, http.StatusNotFound)
			default:
				stamp := time.UnixMicro(int64(now.Time * 1e6)).UTC().Format("2006-01-02T15:04:05.000000-07:00")
				fmt.Fprintf(w, `{"entity_id":%q,"state":"%.4f","attributes":{"unit_of_measurement":"kW"},"last_updated":%q,"last_reported":%[3]q}`,
					entity, now.Watts/1000, stamp)
			}
		}))
		return "homeassistant://" + fake.Password + "@" + hostPort + "/" + entity, err
	}})
}
