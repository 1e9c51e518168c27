package web_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	_ "github.com/tellwatt/tellwatt/device/all"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

const printerID = "ender-5"

// simulatePrint returns a print that began age ago.
func simulatePrint(t testing.TB, seed uint64, age time.Duration, attack printsim.Attack) recording.Run {
	recorded, err := printsim.Record(printsim.Config{
		Part: printsim.Part{Shape: printsim.Cone, Minutes: 20}, Seed: seed, Start: float64(time.Now().Add(-age).Unix()), Attack: attack,
	})
	testenv.Check(t, err)
	return recorded.Run
}

func serveFake(t *testing.T, name string, machine *fake.Machine) (url string) {
	device, _ := fake.Named(name)
	url, err := device.Serve(t.Context(), machine)
	testenv.Check(t, err)
	return url
}

// TestSetupToAlarmByKeyboard takes one printer through the pages by keyboard, without a reload.
func TestSetupToAlarmByKeyboard(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	b := openBrowser(t, s.URL)
	b.navigate("/")
	b.fillField("token", "wrong"+kb.Enter)
	b.waitForText("That is not a valid token.")
	b.checkLayout("sign-in")
	b.signIn(s.Token)
	b.checkLayout("welcome")

	trainingRun := simulatePrint(t, 1, 3*time.Hour, printsim.Attack{})
	connectPrinter(b, trainingRun)
	switchToPush(b)
	train(b, s, trainingRun)
	hook := addWebhook(b)
	raiseAlarm(b, s)
	testenv.WaitUntil(t, "the message", func() bool { return len(hook.Of(domain.MessageAlert)) > 0 })
	retrainOnFalseAlarm(b, s)
	for _, path := range []string{"runs", "alerts", "jobs", "system", "audit", "nowhere"} {
		b.navigate("/" + path)
		b.checkLayout(path)
	}
}

func connectPrinter(b *browser, trainingRun recording.Run) {
	text, err := io.ReadAll(trainingRun.Job.Text())
	testenv.Check(b.t, err)
	printer := fake.NewMachine()
	printer.Job = fake.NewJob("part.gcode", text)
	printer.Feed(&recording.Sample{Time: 1, Source: recording.Meter, Watts: 7.5})

	b.activateControl("Add a machine")
	b.fillField("name", "Ender 5")
	b.fillField("devices", "shely://127.0.0.1"+kb.Enter)
	b.waitForText(`no driver is called "shely"`)
	b.checkLayout("add")
	b.fillField("devices", serveFake(b.t, "shelly", printer)+kb.Tab+serveFake(b.t, "moonraker", printer)+kb.Enter)
	b.waitForText("7.50 W")
	b.checkLayout("setup-new")
	b.activateControl("Ask the doctor")
	b.waitForText("The doctor is listening.")

	path := filepath.Join(b.t.TempDir(), "part.gcode")
	testenv.Check(b.t, os.WriteFile(path, text, 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{path}))
	b.activateControl("Add as trusted")
	b.waitForText("The newest is part.gcode")

	host := recording.Sample{Time: 2, Source: recording.Host, State: recording.Running, Report: recording.Report{Line: 1, Nozzle: 21, Bed: 21}}
	printer.Feed(&host)
	b.waitForText("Under way")
	host.Time, host.State = 3, recording.Finished
	printer.Feed(&host)
	b.waitForText("Mark as good")
	b.waitUntil(`document.querySelectorAll(".findings li").length > 0`)
	b.checkLayout("setup-doctor")
}

// switchToPush removes the devices. They run in real time, and a whole print would take too long.
func switchToPush(b *browser) {
	b.navigate("/machines/" + printerID + "/settings")
	b.checkLayout("machine-settings")
	b.fillField("devices", kb.Backspace+kb.Tab+kb.Backspace+kb.Enter)
	b.waitForText("Saved.")
}

func train(b *browser, s *servertest.Server, trainingRun recording.Run) {
	first, err := s.Hub.Runs.List(store.RunFilter{})
	testenv.Check(b.t, err)
	b.navigate("/runs/" + first.Items[0].ID)
	b.activateControl("Delete")
	b.activateControl("Yes")
	b.waitForText("The run is deleted.")

	b.navigate("/machines/" + printerID + "/setup")
	s.Record(printerID, trainingRun)
	b.activateControl("Mark as good")
	b.activateControl("Train and arm")
	b.waitForText("Armed. Every later run is checked.")
	b.waitForText("The smallest changes that it catches")
	b.checkLayout("setup-done")
}

func addWebhook(b *browser) *servertest.Webhook {
	hook := servertest.NewWebhook(b.t)
	b.activateControl("Set up notifications")
	b.waitForText("Nowhere yet.")
	b.fillField("name", "My hook"+kb.Tab+hook.URL+kb.Enter)
	hook.Down.Store(true)
	b.activateControl("Send a test")
	b.waitForText("HTTP 503")
	hook.Down.Store(false)
	b.activateControl("Send a test")
	b.waitForText("The test was sent.")
	b.checkLayout("notifications")
	if len(hook.Of(domain.MessageTest)) != 1 {
		b.t.Error("the test did not arrive once")
	}
	return hook
}

func raiseAlarm(b *browser, s *servertest.Server) {
	s.Record(printerID, simulatePrint(b.t, 2, 2*time.Hour, printsim.Attack{}))
	attacked := simulatePrint(b.t, 3, time.Hour, printsim.Attack{Kind: printsim.BedOffset, Size: 15, At: 800})
	half := len(attacked.Samples) / 2
	b.navigate("/machines/" + printerID)
	s.Begin(printerID, attacked.Header)
	s.Push(printerID, attacked.Samples[:half])
	b.waitForText("Nothing wrong so far.")
	b.waitForText("The part from the front")
	b.checkLayout("machine")

	b.activateControl("Machines")
	b.waitForText("Add a machine")
	b.fillField("search", "end")
	s.Push(printerID, attacked.Samples[half:])
	b.waitUntil(`document.title.startsWith("(") && document.activeElement.value == "end"`)
	b.checkLayout("overview-alarm")
	s.End(printerID)
	b.activateControl("See the alert")
	b.waitForText("What to do")
	b.waitForText("red comes after it")
	b.checkLayout("alert")
}

func retrainOnFalseAlarm(b *browser, s *servertest.Server) {
	getModelID := func() string {
		m, err := s.Hub.Machines.Get(printerID)
		testenv.Check(b.t, err)
		return m.Model
	}
	first := getModelID()
	b.fillField("note", "I opened the door")
	b.activateControl("It is a false alarm")
	b.waitForText("Keep it from happening again")
	b.checkLayout("alert-false")
	b.activateControl("Mark the run as good, and train")
	b.activateControl("Train and preview")
	b.waitForText("A new model is ready")
	b.checkLayout("training")
	if getModelID() != first {
		b.t.Error("a preview changed the model")
	}
	b.activateControl("Use this model")
	b.waitForText("This model checks every later run.")
	second := getModelID()
	b.activateControl("Undo the last change")
	b.waitForText("The last change is undone.")
	if second == first || getModelID() != first {
		b.t.Errorf("the model went from %s to %s and back to %s", first, second, getModelID())
	}

	b.activateControl("part.gcode")
	b.waitForText("did not do the job")
	b.checkLayout("run")
	b.activateControl("Open the report")
	b.waitForText("The whole run")
}
