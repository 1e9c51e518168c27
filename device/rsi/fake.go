package rsi

import (
	"context"
	"fmt"

	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/device/fake"
)

func init() { fake.Register(fake.Device{Name: "rsi", Serve: serveFake, Tolerance: 1e-4}) }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	hostPort, err := machine.Datagrams(ctx, func(now fake.Snapshot) []byte {
		arm := machine.Arm(now)
		text := fmt.Appendf(nil, `<Rob Type="KUKA"><RIst X="%.4f" Y="%.4f" Z="%.4f" A="0.0" B="90.0" C="0.0"/><AIPos`,
			arm.Position[0], arm.Position[1], arm.Position[2])
		for i, angle := range arm.Joints {
			text = fmt.Appendf(text, ` A%d="%.4f"`, i+1, angle/armdev.Degree)
		}
		text = append(text, "/><Signal"...)
		for i, value := range arm.Signals {
			text = fmt.Appendf(text, ` s%d="%v"`, i, value)
		}
		return fmt.Appendf(text, `/><Delay D="0"/><IPOC>%.0f</IPOC></Rob>`, now.Uptime*1e3)
	})
	return "rsi://" + hostPort + "?" + machine.PoseOption() + machine.SignalOptions("Signal.s%d"), err
}
