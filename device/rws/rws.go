// Package rws reads an ABB robot's joints through Robot Web Services:
//
//	rws://USER:PASSWORD@robot.example              an IRC5, with version 1.0
//	rws://USER:PASSWORD@robot.example?version=2    an OmniCore, with version 2.0
//
// It gives no tool position, which would take a second request and so belong to another instant.
package rws

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "rws", Title: "ABB robot (Robot Web Services)", Example: "rws://USER:PASSWORD@robot.example?version=2",
		Source: recording.Arm, Open: open,
	})
}

// protocolVersion is what differs between the versions.
type protocolVersion struct{ query, stopPath, formType string }

var (
	version1 = protocolVersion{"?json=1", "/rw/rapid/execution?action=stop", "application/x-www-form-urlencoded"}
	version2 = protocolVersion{"", "/rw/rapid/execution/stop", "application/x-www-form-urlencoded;v=2.0"}
)

const (
	factoryUser, factoryPassword = "Default User", "robotics"
	acceptVersion2               = "application/hal+json;v=2.0"

	// A controller takes under 20 requests a second. This leaves room for the three about its state.
	requestSpacing = 62 * time.Millisecond
	stateInterval  = time.Second
)

type driver struct {
	protocolVersion
	client       *httpdev.Client
	jointsPath   string
	pollInterval time.Duration
	selection    armdev.Selection
}

func open(address *device.Address) (device.Driver, error) {
	omniCore := address.Choice("version", "1", "2") == "2"
	d := &driver{
		protocolVersion: version1,
		client:          httpdev.New(address, httpdev.Defaults{TLS: omniCore}),
		jointsPath:      "/rw/motionsystem/mechunits/" + url.PathEscape(address.Text("mechunit", "ROB_1")) + "/jointtarget",
	}
	d.selection.ReadSignals(address)
	d.selection.Declare(true, false, false)
	d.pollInterval = address.PollInterval(time.Duration(1+len(d.selection.Signals)) * requestSpacing)
	user, password := address.User(factoryUser), cmp.Or(address.Secret(), factoryPassword)
	if omniCore {
		d.protocolVersion = version2
		d.client.Header.Set("Accept", acceptVersion2)
		d.client.UseBasic(user, password)
	} else {
		d.client.UseDigest(user, password)
	}
	return d, nil
}

// Run keeps one session, by its cookies, and ends it: a controller has few, and then locks everyone out.
func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	fetchState, err := d.fetchState(ctx)
	if err != nil {
		return err
	}
	defer d.logOut(ctx)
	stateTime, override := time.Now(), d.fetchOverride(ctx)
	return device.Poll(ctx, d.pollInterval, func() error {
		fetchRow, err := d.fetchRow(ctx, override)
		if err != nil {
			return err
		}
		fetchRow.State = fetchState
		emit(fetchRow)
		// After the row, so that rows stay evenly spaced.
		if time.Since(stateTime) >= stateInterval {
			stateTime, override = time.Now(), d.fetchOverride(ctx)
			fetchState, err = d.fetchState(ctx)
		}
		return err
	})
}

func (d *driver) logOut(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = d.client.Do(ctx, http.MethodGet, "/logout", "", "") // The session also lapses by itself.
}

// fetchRow reads the joints last, since the row is stamped when it is emitted.
func (d *driver) fetchRow(ctx context.Context, override float64) (device.Robot, error) {
	var signals []float64
	for _, signal := range d.selection.Signals {
		value, err := d.fetchNumbers(ctx, "/rw/iosystem/signals/"+httpdev.EscapePath(signal), "lvalue")
		if err != nil {
			return device.Robot{}, err
		}
		signals = append(signals, value...)
	}
	degrees, err := d.fetchNumbers(ctx, d.jointsPath, "rax_1", "rax_2", "rax_3", "rax_4", "rax_5", "rax_6")
	if err != nil {
		return device.Robot{}, err
	}
	return d.selection.BuildTaggedRow(armdev.Scale(degrees, armdev.Degree), nil, signals, recording.Tags{Override: override})
}

// fetchOverride returns the speed ratio in percent, or NaN if the controller does not report it.
func (d *driver) fetchOverride(ctx context.Context) float64 {
	ratio, err := d.fetchNumbers(ctx, "/rw/panel/speedratio", "speedratio")
	if err != nil {
		return math.NaN()
	}
	return ratio[0]
}

func (d *driver) fetchState(ctx context.Context) (recording.State, error) {
	mode, err := d.fetchTexts(ctx, "/rw/panel/opmode", "opmode")
	if err != nil {
		return recording.Unannounced, err
	} else if strings.HasPrefix(mode[0], "MAN") {
		return recording.Manual, nil
	}
	if isRunning, err := d.isRunning(ctx); err != nil || !isRunning {
		return recording.Stopped, err
	}
	return recording.Running, nil
}

func (d *driver) isRunning(ctx context.Context) (bool, error) {
	execution, err := d.fetchTexts(ctx, "/rw/rapid/execution", "ctrlexecstate")
	return err == nil && execution[0] == "running", err
}

const writeAccessAdvice = `Give this user the grant "Remote Start and Stop in Auto", and see that no other client holds mastership. ` +
	"RobotWare 8 may also require a control station's write access, which tellwatt does not request."

// Limitations cannot tell whether Pause is permitted, since only stopping the robot would show it.
func (d *driver) Limitations() []device.Limitation {
	return []device.Limitation{{
		Message: "Reading needs no write access, but pausing on an alert does. It was not tested, since that would stop the robot.",
		Advice:  writeAccessAdvice,
	}}
}

// Pause stops the RAPID program where it is, from where it can be started again. It is not a safety stop.
func (d *driver) Pause(ctx context.Context) error {
	if isRunning, err := d.isRunning(ctx); !isRunning {
		return err
	}
	const form = "stopmode=stop&usetsp=normal"
	_, err := d.client.Do(ctx, http.MethodPost, d.stopPath, d.formType, form)
	if httpdev.IsStatus(err, http.StatusForbidden) && d.protocolVersion == version2 {
		// The controller then grants mastership for this request alone, unless another client holds it.
		_, err = d.client.Do(ctx, http.MethodPost, d.stopPath+"?mastership=implicit", d.formType, form)
	}
	if httpdev.IsStatus(err, http.StatusForbidden) {
		return fmt.Errorf("the controller refused to stop the program: %s", writeAccessAdvice)
	} else if err != nil {
		return err
	}
	return device.PollUntil(ctx, func() (bool, error) {
		isRunning, err := d.isRunning(ctx)
		return !isRunning, err
	})
}
