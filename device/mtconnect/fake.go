package mtconnect

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "mtconnect", Serve: serveFake}) }

const fakeBufferSize = 1 << 14

// fakeAgent buffers one observation for each change of a data item, as a ComponentStream element.
type fakeAgent struct {
	*fake.Machine

	mu            sync.Mutex
	firstSequence int
	buffer        []string
	// values and latest map a data item's ID to its value and to its latest observation.
	values, latest map[string]string
}

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	agent := &fakeAgent{Machine: machine, firstSequence: 1, values: map[string]string{}, latest: map[string]string{}}
	samples := machine.Watch(ctx, recording.Arm)
	agent.observe(machine.Now())
	go func() {
		for snapshot := range samples {
			agent.observe(snapshot)
		}
	}()
	hostPort, err := machine.HTTP(ctx, nil, agent)
	return "mtconnect://" + hostPort + "/fake?" + machine.PoseOption() + machine.SignalOptions("signal%d"), err
}

var fakeExecutions = map[recording.State]string{
	recording.Unannounced: "ACTIVE", recording.Running: "ACTIVE", recording.Paused: "FEED_HOLD",
	recording.Stopped: "STOPPED", recording.Finished: "PROGRAM_COMPLETED", recording.Manual: "READY",
}

func (a *fakeAgent) observe(snapshot fake.Snapshot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	add := func(componentType, category, element, id, value string) {
		if snapshot.Values == nil {
			value = unavailable
		}
		if a.values[id] != value {
			a.values[id], a.latest[id] = value, fmt.Sprintf(
				`<ComponentStream component=%q name=%q><%s><%s dataItemId=%[2]q timestamp=%[5]q sequence="%d">%s</%[4]s></%[3]s></ComponentStream>`,
				componentType, id, category, element, time.UnixMicro(int64(snapshot.Time*1e6)).UTC().Format(time.RFC3339Nano), a.firstSequence+len(a.buffer), value)
			a.buffer = append(a.buffer, a.latest[id])
		}
	}
	arm, mode := a.Arm(snapshot), "AUTOMATIC"
	for i, angle := range arm.Joints {
		add("Rotary", "Samples", "Angle", fmt.Sprint("J", i+1), fmt.Sprint(angle/armdev.Degree))
	}
	for i, coordinate := range arm.Position {
		add("Linear", "Samples", "Position", "XYZ"[i:i+1], fmt.Sprint(coordinate))
	}
	for i, signal := range arm.Signals {
		add("Sensor", "Samples", "Load", fmt.Sprint("signal", i), fmt.Sprint(signal))
	}
	if snapshot.State == recording.Manual {
		mode = "MANUAL"
	}
	add("Path", "Events", "Execution", "execution", fakeExecutions[snapshot.State])
	add("Path", "Events", "ControllerMode", "mode", mode)
	if a.Layout.Override {
		add("Path", "Events", "PathFeedrateOverride", "override", fmt.Sprint(arm.Tags.Override))
	}
	excess := max(len(a.buffer)-fakeBufferSize, 0)
	a.buffer, a.firstSequence = a.buffer[excess:], a.firstSequence+excess
}

func (a *fakeAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(r.FormValue("from")) // 0 is out of range.
	count, _ := strconv.Atoi(r.FormValue("count"))
	a.mu.Lock()
	defer a.mu.Unlock()
	var observations []string
	nextSequence := a.firstSequence + len(a.buffer)
	switch {
	case r.URL.Path == "/fake/current":
		for _, observation := range a.latest {
			observations = append(observations, observation)
		}
	case from < a.firstSequence || from > nextSequence || count < 1:
		http.Error(w, `<MTConnectError><Errors><Error errorCode="OUT_OF_RANGE"/></Errors></MTConnectError>`, http.StatusBadRequest)
		return
	default:
		nextSequence = from + min(count, nextSequence-from)
		observations = a.buffer[from-a.firstSequence : nextSequence-a.firstSequence]
	}
	fmt.Fprintf(w, `<MTConnectStreams><Header instanceId="1" nextSequence="%d"/><Streams><DeviceStream name="fake">%s</DeviceStream></Streams></MTConnectStreams>`,
		nextSequence, strings.Join(observations, ""))
}
