// Package opcua reads a robot's joints from an OPC UA server. It finds them by the Robotics
// companion specification, or takes the nodes that the URL names:
//
//	opcua://robot.example:4840
//	opcua://plc.example?joints=ns=2;s=A1,ns=2;s=A2&unit=deg
//
// It only browses and reads.
package opcua

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gopcua/opcua"
	"github.com/gopcua/opcua/ua"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "opcua", Title: "Robot or PLC (OPC UA)", Example: "opcua://robot.example:4840",
		Source: recording.Arm, Timeout: requestTimeout, Open: open,
	})
}

const requestTimeout = 10 * time.Second

type driver struct {
	server           server
	pollInterval     time.Duration
	selection        armdev.Selection
	arm, unit        string
	joints, position []string
}

func open(address *device.Address) (device.Driver, error) {
	d := &driver{
		server: newServer(address), pollInterval: address.PollInterval(20 * time.Millisecond),
		arm: address.Text("arm", ""), unit: address.Choice("unit", "auto", "deg", "rad"),
		joints: address.List("joints"), position: address.List("position"),
	}
	d.selection.ReadSignals(address)
	address.AllowIndependent()
	if len(d.position) != 0 && len(d.position) != 3 {
		return nil, errors.New("position names three nodes, for x, y and z")
	}
	for _, name := range slices.Concat(d.joints, d.position, d.selection.Signals) {
		if _, err := ua.ParseExpandedNodeID(name, nil); err != nil && !strings.HasPrefix(name, "nsu=") {
			return nil, fmt.Errorf("%q is not a node, such as ns=2;s=Axis1 or ns=2;i=6001", name)
		}
	}
	return d, nil
}

// Run keeps the library in a goroutine of its own, because its handshake cannot be interrupted and
// some malformed responses make it panic.
func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	readings, failure := make(chan device.Reading), make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				failure <- device.NewMalformedError("%v", cause)
			}
		}()
		failure <- wrapStatusError(d.pollVariables(ctx, func(reading device.Reading) {
			select {
			case readings <- reading:
			case <-ctx.Done():
			}
		}))
	}()
	for {
		select {
		case reading := <-readings:
			emit(reading)
		case err := <-failure:
			return err
		case <-ctx.Done():
			// A server has few sessions, so closing ours may take closeTimeout.
			select {
			case <-failure: //nolint:errcheck // The cause of ctx is returned instead.
			case <-time.After(closeTimeout):
			}
			return context.Cause(ctx)
		}
	}
}

const closeTimeout = time.Second

func (d *driver) pollVariables(ctx context.Context, emit func(device.Reading)) error {
	client, err := d.server.connect(ctx)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		client.Close(ctx)
	}()
	joints, resolveVariables, err := d.resolveVariables(ctx, client)
	if err != nil {
		return err
	}
	// Between a slow server's updates the same values come back. Only those that last are a standstill.
	const standstillDuration = 250 * time.Millisecond
	var last []float64
	var changed time.Time
	return device.Poll(ctx, d.pollInterval, func() error {
		values, err := read(ctx, client, resolveVariables)
		if err != nil {
			return err
		}
		if !slices.Equal(values, last) {
			last, changed = values, time.Now()
		} else if time.Since(changed) < standstillDuration {
			emit(device.Alive{})
			return nil
		}
		pose := joints + len(d.position)
		row, err := d.selection.BuildRow(values[:joints], values[joints:pose], values[pose:])
		if err == nil {
			emit(row)
		}
		return err
	})
}

// variable is a node to read, with the factor that gives its value in tellwatt's unit.
type variable struct {
	node  *ua.NodeID
	scale float64
}

// read asks for all the variables at once, so that they belong to one instant.
func read(ctx context.Context, client *opcua.Client, variables []variable) ([]float64, error) {
	request := &ua.ReadRequest{TimestampsToReturn: ua.TimestampsToReturnNeither}
	for _, v := range variables {
		request.NodesToRead = append(request.NodesToRead, &ua.ReadValueID{NodeID: v.node, AttributeID: ua.AttributeIDValue})
	}
	response, err := client.Read(ctx, request)
	if err != nil {
		return nil, err
	} else if len(response.Results) != len(variables) {
		return nil, device.NewMalformedError("%d values for %d nodes", len(response.Results), len(variables))
	}
	values := make([]float64, len(variables))
	for i, result := range response.Results {
		value, err := number(result)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", variables[i].node, err)
		}
		values[i] = value * variables[i].scale
	}
	return values, nil
}

func number(result *ua.DataValue) (float64, error) {
	// A status that is only uncertain marks, among others, the last value from a source that has gone.
	const uncertain = 1 << 30
	if result.Status >= uncertain {
		return 0, fmt.Errorf("%w: %w", device.ErrUnavailable, result.Status)
	}
	if result.Value != nil {
		switch value := reflect.ValueOf(result.Value.Value()); {
		case value.CanFloat():
			return value.Float(), nil
		case value.CanInt():
			return float64(value.Int()), nil
		case value.CanUint():
			return float64(value.Uint()), nil
		case value.Kind() == reflect.Bool && value.Bool():
			return 1, nil
		case value.Kind() == reflect.Bool:
			return 0, nil
		}
	}
	return 0, device.NewMalformedError("its value is not one number")
}
