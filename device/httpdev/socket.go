package httpdev

import (
	"context"
	"net/http"

	"github.com/coder/websocket"

	"github.com/tellwatt/tellwatt/device"
)

// Socket opens a WebSocket, with the client's headers and its limit on the length of a response.
func (c *Client) Socket(ctx context.Context, path string) (*websocket.Conn, error) {
	//nolint:bodyclose // Dial closes it.
	conn, response, err := websocket.Dial(ctx, c.base+path, &websocket.DialOptions{HTTPClient: c.http, HTTPHeader: c.Header})
	switch {
	case err == nil:
		conn.SetReadLimit(maxResponseBytes)
		return conn, nil
	case response == nil:
		return nil, wrapRequestError(err)
	case response.StatusCode < http.StatusMultipleChoices:
		return nil, device.NewMalformedError("%s is not a WebSocket", path)
	}
	return nil, &StatusError{response.StatusCode, path}
}
