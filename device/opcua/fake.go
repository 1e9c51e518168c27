package opcua

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/ua"
	"github.com/gopcua/opcua/uacp"
	"github.com/gopcua/opcua/uasc"

	"github.com/tellwatt/tellwatt/device/fake"
)

func init() { fake.Register(fake.Device{Name: "opcua", Serve: serveFake}) }

// fakeServer has no security and no tree of nodes: ns=1;i=N is value N of the pose, and ns=2;i=N is signal N.
// The library's own server would add megabytes to the program.
type fakeServer struct{ *fake.Machine }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	hostPort, err := machine.TCP(ctx, nil, fakeServer{machine}.serve)
	nodes := func(from, to int) string {
		var names []string
		for i := from; i < to; i++ {
			names = append(names, fmt.Sprintf("ns=1;i=%d", i))
		}
		return strings.Join(names, ",")
	}
	layout := machine.Layout
	return fmt.Sprintf("opcua://%s?unit=rad&joints=%s&position=%s%s",
		hostPort, nodes(0, layout.Joints), nodes(layout.Joints, layout.PoseWidth()), machine.SignalOptions("ns=2;i=%d")), err
}

func (s fakeServer) serve(_ context.Context, conn net.Conn) {
	const headerBytes = 8
	for frame := make([]byte, math.MaxUint16); ; {
		if _, err := io.ReadFull(conn, frame[:headerBytes]); err != nil {
			return
		}
		size := min(max(binary.LittleEndian.Uint32(frame[4:]), headerBytes), math.MaxUint16)
		if _, err := io.ReadFull(conn, frame[headerBytes:size]); err != nil {
			return
		}
		reply, err := s.reply(frame[:size])
		if err != nil {
			return
		}
		// MalformedResponse in place of a whole frame ends the connection, as the frames cannot be found again.
		if _, err := conn.Write(s.Corrupt(reply)); err != nil || s.Fault() == fake.Malformed {
			return
		}
	}
}

func (s fakeServer) reply(frame []byte) ([]byte, error) {
	if string(frame[:4]) == "HELF" {
		limits, err := uacp.DefaultServerACK.Encode()
		return slices.Concat(binary.LittleEndian.AppendUint32([]byte("ACKF"), uint32(8+len(limits))), limits), err
	}
	var message uasc.Message
	if _, err := message.Decode(frame); err != nil {
		return nil, err
	}
	request, _ := message.Service.(ua.Request)
	response := s.respond(request)
	if response == nil {
		return nil, io.EOF
	}
	response.SetHeader(&ua.ResponseHeader{
		Timestamp: time.Now(), RequestHandle: request.Header().RequestHandle,
		ServiceDiagnostics: &ua.DiagnosticInfo{}, AdditionalHeader: ua.NewExtensionObject(nil),
	})
	message.SecureChannelID, message.Service, message.TypeID = 1, response, ua.NewFourByteExpandedNodeID(0, ua.ServiceTypeID(response))
	return message.Encode()
}

func (s fakeServer) respond(request ua.Request) ua.Response {
	switch request := request.(type) {
	case *ua.OpenSecureChannelRequest:
		return &ua.OpenSecureChannelResponse{
			SecurityToken: &ua.ChannelSecurityToken{ChannelID: 1, TokenID: 1, CreatedAt: time.Now(), RevisedLifetime: request.RequestedLifetime},
		}
	case *ua.GetEndpointsRequest:
		return &ua.GetEndpointsResponse{Endpoints: []*ua.EndpointDescription{{
			Server:       &ua.ApplicationDescription{ApplicationName: &ua.LocalizedText{}},
			SecurityMode: ua.MessageSecurityModeNone, SecurityPolicyURI: ua.SecurityPolicyURINone, UserIdentityTokens: []*ua.UserTokenPolicy{{}},
		}}}
	case *ua.CreateSessionRequest:
		return &ua.CreateSessionResponse{SessionID: ua.NewTwoByteNodeID(1), AuthenticationToken: ua.NewTwoByteNodeID(2), ServerSignature: &ua.SignatureData{}}
	case *ua.ActivateSessionRequest:
		return &ua.ActivateSessionResponse{}
	case *ua.CloseSessionRequest:
		return &ua.CloseSessionResponse{}
	case *ua.BrowseRequest:
		return &ua.BrowseResponse{Results: []*ua.BrowseResult{{}}}
	case *ua.ReadRequest:
		response, now := &ua.ReadResponse{}, s.Now()
		for _, expected := range request.NodesToRead {
			response.Results = append(response.Results, s.value(expected.NodeID, now))
		}
		return response
	}
	return nil
}

func (s fakeServer) value(node *ua.NodeID, now fake.Snapshot) *ua.DataValue {
	values := now.Values
	if node.Namespace() == 2 {
		values = s.Arm(now).Signals
	}
	switch {
	case node.Namespace() == 0 && node.IntID() == id.Server_NamespaceArray:
		return &ua.DataValue{EncodingMask: ua.DataValueValue, Value: ua.MustVariant([]string{"http://opcfoundation.org/UA/", "pose", "signals"})}
	case node.IntID() < uint32(len(values)):
		return &ua.DataValue{EncodingMask: ua.DataValueValue, Value: ua.MustVariant(values[node.IntID()])}
	}
	return &ua.DataValue{EncodingMask: ua.DataValueStatusCode, Status: ua.StatusBadWaitingForInitialData}
}
