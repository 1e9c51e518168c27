package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/settings"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

func TestAnyNameIsAcceptedAndShown(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	v, webhook := signInClient(t, s.URL, s.Token), servertest.NewWebhook(t)
	// The first two have the same derived ID.
	for _, name := range []string{"Büro", "Buro!", "Anna's phone", "打印机 #2 / 🖨"} {
		for path, form := range map[string]url.Values{
			"/add": {"kind": {"printer"}}, "/notifications": {"url": {webhook.URL}}, "/tokens": {"scope": {"read"}},
		} {
			form.Set("name", name)
			v.from(path).post(path, form).expectResponse(t, http.StatusOK, html.EscapeString(name))
			v.from(path).post(path, form).expectResponse(t, http.StatusConflict, html.EscapeString(fmt.Sprintf("Name: %q is already in use.", name)))
		}
	}
	v.get("/?search=BÜRO").expectResponse(t, http.StatusOK, `href="/machines/buro-2/setup">Buro!`)
	v.post("/machines/buro/delete", nil).expectResponse(t, http.StatusOK, "deleted")
	v.get("/audit").expectResponse(t, http.StatusOK, ">Büro (deleted)<")
}

func TestRejectedFormKeepsValuesAndNamesField(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	v, plugURL := signInClient(t, s.URL, s.Token), serveFake(t, "shelly", fake.NewMachine())
	v.post("/add", url.Values{"name": {"First"}, "devices": {plugURL}}).expectResponse(t, http.StatusOK, "is added")

	for deviceURL, expected := range map[string]string{
		"moonraker://127.0.0.1:99999": "Device URLs: port 99999 is out of range",
		"127.0.0.1":                   "write shelly://127.0.0.1 or",
		"http://127.0.0.1:81/":        "moonraker://127.0.0.1:81 for Klipper",
	} {
		rejected := v.from("/add").post("/add", url.Values{"name": {"Second"}, "devices": {"", deviceURL}, "pause": {"on"}, "kind": {"printer"}})
		for _, text := range []string{expected, `value="Second"`, `value="` + deviceURL + `" aria-invalid`, `name="pause" checked`, `value="printer" selected`} {
			rejected.expectResponse(t, http.StatusUnprocessableEntity, text)
		}
	}
	shared := v.from("/add").post("/add", url.Values{"name": {"Second"}, "devices": {plugURL + "?timeout=9s"}})
	shared.expectResponse(t, http.StatusConflict, "is already the meter of &#34;First&#34;")
	if strings.Contains(shared.body, fake.Password) {
		t.Error("the page repeats the password")
	}
	v.from("/notifications").post("/notifications", url.Values{"name": {"a"}, "url": {"ntfy://127.0.0.1:99999/topic"}}).
		expectResponse(t, http.StatusUnprocessableEntity, "URL: port 99999")
	v.from("/system").post("/system", url.Values{"keep_days": {"-2"}, "keep_gigabytes": {"7"}}).
		expectResponse(t, http.StatusUnprocessableEntity, "Keep runs for (days): -2 is out of range")

	// The form is shown again at the URL of its action, and must still lead back to its page.
	const action = "/machines/first/maintenance"
	rejected := v.from("/machines/first/settings").post(action, url.Values{"length": {"long"}, "reason": {"new nozzle"}})
	rejected.expectResponse(t, http.StatusUnprocessableEntity, `value="new nozzle"`)
	retry := regexp.MustCompile(action + `[^"]*`).FindString(rejected.body)
	if accepted := v.from(action).post(retry, url.Values{"length": {"1h"}}); accepted.path != "/machines/first/settings" {
		t.Errorf("the corrected form leads to %s", accepted.path)
	}
}

func TestOverlongTextIsRefusedByLabelAndValue(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, seedFleetConfig(t, 1, 10))
	v, text := signInClient(t, s.URL, s.Token), strings.Repeat("ü", 1001)
	for _, form := range []struct{ page, action, key, label string }{
		{"/alerts/r9", "/alerts/r9/false-alarm", "note", "Note"},
		{"/machines/p0/settings", "/machines/p0/maintenance", "reason", "Reason"},
		{"/runs/r9", "/runs/r9/order", "order", "Part or order number"},
	} {
		rejected := v.from(form.page).post(form.action, url.Values{form.key: {text}, "length": {"1h"}})
		rejected.expectResponse(t, http.StatusUnprocessableEntity, form.label+": &#34;"+text[:40]+"&#34;… has 2002 bytes")
		rejected.expectResponse(t, http.StatusUnprocessableEntity, `value="`+text+`"`)
	}
}

func TestSettingsOfTheConfigFileAreReadOnly(t *testing.T) {
	t.Parallel()
	c := servertest.Config(t)
	c.KeepDays, c.Heartbeat = new(30.0), servertest.NewWebhook(t).URL
	s := servertest.Start(t, c)
	v, stored := signInClient(t, s.URL, s.Token).from("/system"), testenv.Must(s.Hub.Settings.Get())
	v.get("/system").expectResponse(t, http.StatusOK, `name="keep_days" value="30" readonly`)
	submit := func(days, heartbeat string) httpResponse {
		return v.post("/system", url.Values{"keep_days": {days}, "keep_gigabytes": {"7"}, "heartbeat": {heartbeat}})
	}
	submit("5", stored.Heartbeat).expectResponse(t, http.StatusConflict, "Keep runs for (days): this is set in the configuration file")
	submit("30", "").expectResponse(t, http.StatusConflict, "Heartbeat URL: this is set in the configuration file")
	submit("30", stored.Heartbeat).expectResponse(t, http.StatusOK, "Saved.")
	if status, body, _ := s.Try("PUT /settings", servertest.JSON(store.Settings{KeepDays: 5, KeepGigabytes: 7, Heartbeat: stored.Heartbeat})); status != http.StatusConflict {
		t.Errorf("got %d %s", status, body)
	}
	stored.KeepGigabytes = 7
	if got := servertest.Call[settings.Settings](s.Restart().Client, "GET /settings", nil); got.Settings != stored.Settings {
		t.Errorf("after a restart got %+v, expected %+v", got, stored)
	}
}

func TestNotificationIsEditedAndTested(t *testing.T) {
	t.Parallel()
	s, hook := servertest.Start(t, servertest.Config(t)), servertest.NewWebhook(t)
	v := signInClient(t, s.URL, s.Token).from("/notifications")
	v.post("/notifications", url.Values{"name": {"phone"}, "url": {hook.URL}}).expectResponse(t, http.StatusOK, "Added.")
	hook.Down.Store(true)
	v.post("/notifications/phone/test", nil).expectResponse(t, http.StatusBadGateway, "503")
	v.get("/notifications").expectResponse(t, http.StatusOK, "Failing")

	redacted := testenv.Must(s.Hub.Notify.ListSinks())[0].URL
	v.post("/notifications/phone", url.Values{"name": {"Büro"}, "url": {redacted + "x"}}).expectResponse(t, http.StatusUnprocessableEntity, "enter the whole URL again")
	v.post("/notifications/phone", url.Values{"name": {"Büro"}, "url": {redacted}}).expectResponse(t, http.StatusOK, "<strong>Büro</strong>")
	hook.Down.Store(false)
	v.post("/notifications/phone/test", nil).expectResponse(t, http.StatusOK, "Last message")
	if stored := testenv.Must(s.Hub.Runs.Store.Sink("phone")); stored.URL != hook.URL {
		t.Errorf("the stored URL is %q", stored.URL)
	}
}

func TestAuditLogShowsNames(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, seedFleetConfig(t, 1, 10))
	v := signInClient(t, s.URL, s.Token)
	v.post("/notifications", url.Values{"name": {"Anna's phone"}, "url": {servertest.NewWebhook(t).URL}})
	v.post("/notifications/anna-s-phone/delete", nil)
	v.post("/alerts/r9/acknowledge", nil)
	v.post("/runs/r3/mark", url.Values{"good": {"on"}})
	v.post("/runs/r4/delete", nil)
	v.upload("/jobs", "part.gcode", strings.NewReader("G28\nG1 X10 E1\n"))
	entries := servertest.Call[store.List[store.AuditEntry]](s.Client, "GET /audit", nil).Items
	for i, prefix := range []string{"part.gcode (version ", "bracket-4.gcode of ", "bracket-3.gcode of ", "The bed is about", "Anna's phone"} {
		if !strings.HasPrefix(entries[i].Detail, prefix) {
			t.Errorf("got %+v, expected the detail to start with %q", entries[i], prefix)
		}
	}
}

func TestHistoryFiltersAndSearchesAllRows(t *testing.T) {
	t.Parallel()
	c := seedFleetConfig(t, 4, 120)
	updateDatabase(t, c, func(tx store.Tx) error {
		started := time.Date(2020, 3, 4, 23, 30, 0, 0, time.Local)
		return tx.PutRun(store.Run{
			ID: "oldest", Machine: "p1", Started: started, Ended: started, Recorded: true, Sealed: true, Order: "PO-778",
			Header:     domain.RunHeader{Kind: recording.Printer, HostJob: domain.JobRef{Name: "Tu\u0308rgriff.gcode"}},
			Assessment: &detect.Assessment{Verdict: detect.Inconclusive},
		})
	})
	s := servertest.Start(t, c)
	v := signInClient(t, s.URL, s.Token)
	for query, expected := range map[string]string{
		"": "121 runs", "machine=p1": "31 runs", "verdict=tampered": "12 runs", "verdict=tampered&machine=p1": "6 runs",
		"job=bracket-11": "11 runs", "job=TÜRGRIFF": "1 run", "job=PO-778": "0 runs", "search=po-778": "1 run", "search=%25": "0 runs",
		"search=bracket_7": "0 runs", "search=BRÄCKET-77": "1 run", "search=printer+0002&verdict=clean": "30 runs",
		"search=bracket&machine=p2&good=on": "0 runs", "search=+": "121 runs",
		"search=printer+0001+türgriff": "1 run", "from=2020-03-04&to=2020-03-04": "1 run", "to=2020-03-03": "0 runs", "from=2020-03-05": "120 runs",
	} {
		v.get("/runs?"+query).expectResponse(t, http.StatusOK, ">"+expected+"<")
	}
	v.get("/runs?from=yesterday").expectResponse(t, http.StatusUnprocessableEntity, "yesterday")
}
