package web_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func TestEveryPageEscapesNamesAndOmitsSecrets(t *testing.T) {
	t.Parallel()
	const markup = `"'><img id=injected>`
	s := servertest.Start(t, servertest.Config(t))
	admin, hook := signInClient(t, s.URL, s.Token), servertest.NewWebhook(t)
	plugURL := serveFake(t, "shelly", fake.NewMachine())
	trainingRun := simulatePrint(t, 1, 2*time.Hour, printsim.Attack{})

	admin.post("/add", url.Values{"name": {"plugged"}, "devices": {plugURL, ""}}).expectResponse(t, http.StatusOK, "plugged is added.")
	admin.post("/add", url.Values{"name": {markup}, "group": {markup}, "id": {"a"}, "kind": {"printer"}}).expectResponse(t, http.StatusOK, "is added.")
	admin.post("/notifications", url.Values{"name": {"hook"}, "url": {hook.URL + "#secret=" + fake.Password}}).expectResponse(t, http.StatusOK, "Added.")
	admin.post("/system", url.Values{"keep_days": {"5"}, "keep_gigabytes": {"1"}, "heartbeat": {hook.URL + "/" + fake.Password}}).expectResponse(t, http.StatusOK, "Saved.")
	admin.upload("/jobs", "a&b #1.gcode", trainingRun.Job.Text()).expectResponse(t, http.StatusOK, "1 trusted job added.")
	admin.post("/runs/"+s.Record("a", trainingRun).ID+"/mark", url.Values{"good": {"on"}}).expectResponse(t, http.StatusOK, "Marked as good.")
	if training := s.Train("a", models.TrainingRequest{}); training.Error != "" {
		t.Fatal(training.Error)
	}
	attacked := simulatePrint(t, 2, time.Hour, printsim.Attack{Kind: printsim.BedOffset, Size: 15, At: 600})
	_, err := s.Hub.Runs.BeginPush(t.Context(), "a", runs.RunStart{Job: markup, Trusted: attacked.Job})
	testenv.Check(t, err)
	s.Push("a", attacked.Samples)
	ended := s.End("a")
	if len(ended.Findings) == 0 {
		t.Fatalf("no alert: %+v", ended.Assessment)
	}
	alert := ended.Findings[0].ID
	admin.post("/alerts/"+alert+"/acknowledge", url.Values{"note": {markup}}).expectResponse(t, http.StatusOK, "Acknowledged.")
	admin.post("/machines/a/maintenance", url.Values{"length": {"1h"}, "reason": {markup}}).expectResponse(t, http.StatusOK, "Maintenance has begun")
	reader, err := s.Auth.CreateToken(t.Context(), "reader", store.Read)
	testenv.Check(t, err)

	pages := admin.crawl()
	pages["refusal"] = admin.post("/add", url.Values{"name": {markup}, "devices": {plugURL + "?typo=1"}})
	for path, actual := range pages {
		isPage := strings.HasPrefix(actual.header.Get("Content-Type"), "text/html")
		if (actual.status != http.StatusOK) != (path == "refusal") || strings.Contains(actual.body, fake.Password) || isPage && strings.Contains(actual.body, "<img id") {
			t.Errorf("%s: %d\n%s", path, actual.status, actual.body)
		}
		if policy := actual.header.Get("Content-Security-Policy"); isPage && !strings.HasSuffix(path, "/report") && !strings.HasSuffix(path, "/certificate") && strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
	pages["/runs/"+ended.ID+"/report"].expectResponse(t, http.StatusOK, "injected&gt; · &#34;&#39;&gt;&lt;img id=injected&gt; · run ")
	pages["/alerts/"+alert].expectResponse(t, http.StatusOK, "&lt;img id=injected&gt;")
	for path, actual := range signInClient(t, s.URL, reader.Secret).crawl() {
		if actual.status != http.StatusOK || strings.Contains(actual.body, `/delete"`) || strings.Contains(actual.body, ">Disarm<") {
			t.Errorf("a reader gets %d for %s:\n%s", actual.status, path, actual.body)
		}
	}
}

func TestMachineLifecycleWithoutScript(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	v, printer, trainingRun := signInClient(t, s.URL, s.Token), fake.NewMachine(), simulatePrint(t, 1, time.Hour, printsim.Attack{})
	now := func() machines.Machine {
		m, err := s.Hub.Machines.Get("a")
		testenv.Check(t, err)
		return m
	}
	v.post("/add", url.Values{"name": {"a"}, "devices": {serveFake(t, "shelly", printer), ""}}).expectResponse(t, http.StatusOK, "a is added.")
	v.upload("/jobs", "part.gcode", trainingRun.Job.Text()).expectResponse(t, http.StatusOK, "added.")
	testenv.WaitUntil(t, "the meter", func() bool { return len(now().Health) > 0 })
	v.get("/machines/a").expectResponse(t, http.StatusOK, "Name the next job")
	v.post("/machines/a/next-job", url.Values{"job": {"part.gcode"}}).expectResponse(t, http.StatusOK, "checked against that job")
	settings := url.Values{"name": {"a"}, "devices": now().Devices, "pause": {"on"}}
	v.post("/machines/a/settings", settings).expectResponse(t, http.StatusUnprocessableEntity, "can pause")
	settings.Add("devices", serveFake(t, "moonraker", printer))
	v.post("/machines/a/settings", settings).expectResponse(t, http.StatusOK, "Saved.")

	trained, err := model.Train(t.Context(), []recording.Run{trainingRun}, model.Settings{})
	testenv.Check(t, err)
	file, err := trained.Marshal()
	testenv.Check(t, err)
	v.upload("/machines/a/model", "m", bytes.NewReader(file)).expectResponse(t, http.StatusOK, "Armed.")
	v.post("/machines/a/maintenance", url.Values{"length": {"4h"}}).expectResponse(t, http.StatusOK, "has begun")
	if m := now(); !m.Pause || !m.Armed || !m.Maintenance.Covers(time.Now().Add(3*time.Hour)) {
		t.Errorf("%+v", m)
	}
	v.post("/machines/a/maintenance", nil).expectResponse(t, http.StatusOK, "has ended")
	v.post("/machines/a/disarm", nil).expectResponse(t, http.StatusOK, "Disarmed.")
	if m := now(); m.Armed || !m.Maintenance.Until.IsZero() {
		t.Errorf("%+v", m)
	}
	v.post("/jobs/remove", url.Values{"job": {"part.gcode"}}).expectResponse(t, http.StatusOK, "no longer trusted")
	v.post("/machines/a/delete", nil).expectResponse(t, http.StatusOK, "Know when a machine")
}

func TestSignInRedirectsOnlyToLocalURLs(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	v := signInClient(t, s.URL, s.Token)
	v.post("/sign-out", nil).expectResponse(t, http.StatusOK, "You are signed out.")
	v.get("/runs?verdict=clean").expectResponse(t, http.StatusOK, `name="next" value="/runs?verdict=clean"`)
	v.post("/add", nil).expectResponse(t, http.StatusUnauthorized, "sign in")
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, expected := range map[string]string{
		"/runs?good=on": "/runs?good=on", "//other.invalid/a": "/a", `/\other.invalid`: "/other.invalid",
		"https://other.invalid//b": "/b", "/%2fother.invalid": "/other.invalid", "/\t/other.invalid": "/", "javascript:1": "/",
	} {
		if actual := v.post("/sign-in", url.Values{"token": {s.Token}, "next": {next}}).header.Get("Location"); actual != expected {
			t.Errorf("%q leads to %q", next, actual)
		}
	}
}

func TestTokenIsShownOnceAndScopeIsEnforced(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	admin := signInClient(t, s.URL, s.Token)
	secret := regexp.MustCompile(`tw_\w+`).FindString(admin.post("/tokens", url.Values{"name": {"night shift"}, "scope": {"read"}}).body)
	reader := signInClient(t, s.URL, secret)
	if strings.Contains(admin.get("/tokens").body, secret) {
		t.Error("the secret is shown again")
	}
	reader.post("/add", url.Values{"name": {"a"}, "kind": {"robot"}}).expectResponse(t, http.StatusForbidden, "admin")
	reader.get("/tokens").expectResponse(t, http.StatusForbidden, "admin")
	admin.post("/tokens/revoke", url.Values{"name": {"night shift"}}).expectResponse(t, http.StatusOK, "Revoked")
	reader.get("/").expectResponse(t, http.StatusOK, "Sign in to tellwatt")
}

func TestTruncatedFormIsRejected(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	testenv.Check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 100\r\n\r\ntoken=")
	testenv.Check(t, conn.(*net.TCPConn).CloseWrite())
	if response, _ := io.ReadAll(conn); !strings.HasPrefix(string(response), "HTTP/1.1 422") {
		t.Errorf("got %q", response)
	}
}

func TestInvalidInputReportsCause(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	s.AddPushed("a", recording.Printer)
	v, hook := signInClient(t, s.URL, s.Token), url.Values{"name": {"hook"}, "url": {servertest.NewWebhook(t).URL}}
	v.post("/notifications", hook).expectResponse(t, http.StatusOK, "Added.")
	v.post("/notifications", hook).expectResponse(t, http.StatusConflict, "already")
	v.post("/machines/a/maintenance", url.Values{"length": {"long"}}).expectResponse(t, http.StatusUnprocessableEntity, "30m")
	v.post("/machines/a/settings", url.Values{"busy_watts": {"many"}}).expectResponse(t, http.StatusUnprocessableEntity, "not a number")
	v.post("/machines/a/settings", url.Values{"name": {strings.Repeat("a", 100_000)}}).expectResponse(t, http.StatusRequestEntityTooLarge, "too large")
	v.post("/machines/a/train", nil).expectResponse(t, http.StatusConflict, "good")
	v.post("/machines/a/sabotage", nil).expectResponse(t, http.StatusConflict, "demo")
	v.post("/jobs", nil).expectResponse(t, http.StatusUnprocessableEntity, "upload")
	v.upload("/jobs", "", strings.NewReader("")).expectResponse(t, http.StatusUnprocessableEntity, "Choose a file")
	v.upload("/jobs", "notes.gcode", strings.NewReader("Dear diary")).expectResponse(t, http.StatusUnprocessableEntity, "notes.gcode")
	v.upload("/machines/a/model", "m", strings.NewReader("{}")).expectResponse(t, http.StatusUnprocessableEntity, "model")
	for _, path := range []string{"/machines/b", "/machines/b/setup", "/alerts/b", "/runs/b", "/runs/b/report", "/b"} {
		v.get(path).expectResponse(t, http.StatusNotFound, "Not found")
	}
	for _, offset := range []string{"-1", "x", "70", "99999999999999999999"} {
		for _, list := range []string{"/", "/runs", "/alerts", "/jobs", "/audit"} {
			v.get(list+"?offset="+offset).expectResponse(t, http.StatusOK, "Sign out")
		}
	}
}
