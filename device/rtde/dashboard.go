package rtde

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tellwatt/tellwatt/device"
)

const greeting = "Connected: Universal Robots Dashboard Server"

// Pause pauses the program through the dashboard server. It is not a safety stop.
func (d *driver) Pause(ctx context.Context) error {
	conn, err := device.Dial(ctx, d.dashboard)
	if err != nil {
		return err
	}
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	say := func(command string) (string, error) {
		if _, err := io.WriteString(conn, command); err != nil {
			return "", err
		}
		if !lines.Scan() {
			return "", cmp.Or(context.Cause(ctx), lines.Err(), device.ErrClosed)
		}
		return lines.Text(), nil
	}
	if response, err := say(""); err != nil {
		return err
	} else if !strings.HasPrefix(response, greeting) {
		return device.NewMalformedError("the dashboard server's greeting is %.80q", response)
	}
	response, err := say("pause\n")
	if err != nil {
		return err
	}
	return device.PollUntil(ctx, func() (bool, error) {
		state, err := say("programState\n")
		if err != nil || strings.HasPrefix(state, "PAUSED") || strings.HasPrefix(state, "STOPPED") {
			return true, err
		}
		if !strings.HasPrefix(response, "Pausing program") {
			return false, fmt.Errorf("the robot did not pause, and says %.200q (an e-Series must be in Remote Control mode)", response)
		}
		return false, nil
	})
}
