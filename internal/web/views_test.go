package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/store"
)

func TestOverviewShowsWarnings(t *testing.T) {
	behind := machines.Machine{Armed: true, State: machines.Watching, Lag: 12}
	for expected, o := range map[string]overview{
		"up to 40 s behind":           {Overview: machines.Overview{Lag: 40}},
		"3 batches of samples lost":   {Overview: machines.Overview{Lost: 3}},
		"12 s behind":                 {Overview: machines.Overview{List: store.List[machines.Machine]{Items: []machines.Machine{behind}, Total: 1}}},
		"only on these pages":         {Overview: machines.Overview{List: store.List[machines.Machine]{Items: []machines.Machine{behind}, Total: 1}}},
		"Messages do not reach phone": {sinks: []notify.Sink{{ID: "phone", Problem: "HTTP 404"}}},
	} {
		o.listQuery = parseListQuery(httptest.NewRequest(http.MethodGet, "/", nil), machinesPerPage)
		var shown strings.Builder
		if err := overviewView(o).Render(t.Context(), &shown); err != nil || !strings.Contains(shown.String(), expected) {
			t.Errorf("no %q in %s (%v)", expected, &shown, err)
		}
	}
}

func TestAlertWindowAppendsOnlyContiguousPoints(t *testing.T) {
	var all []domain.Point
	for second := range 1000 {
		all = append(all, domain.Point{Time: float64(second)})
	}
	alert, stored := detect.Alert{Since: 495, Time: 500}, all[:501]
	for expectedEnd, latest := range map[float64][]domain.Point{530: all[400:], 510: all[:511], 500: all[520:]} {
		if actual := selectAlertWindow(alert, stored, latest); actual[0].Time != 435 || actual[len(actual)-1].Time != expectedEnd || len(actual) != int(expectedEnd)-434 {
			t.Errorf("expected 435 to %v, got %v", expectedEnd, actual)
		}
	}
}
