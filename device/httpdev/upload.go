package httpdev

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"strconv"

	"github.com/tellwatt/tellwatt/device"
)

// UploadForm posts a job as the form that OctoPrint and Moonraker both take, and returns the response.
func (c *Client) UploadForm(ctx context.Context, path string, upload device.Upload) ([]byte, error) {
	// Writes to a buffer cannot fail.
	var envelope bytes.Buffer
	form := multipart.NewWriter(&envelope)
	_ = form.WriteField("print", strconv.FormatBool(upload.Start))
	_ = form.WriteField("path", upload.Directory)
	_, _ = form.CreateFormFile("file", upload.Name)
	headLength := envelope.Len()
	_ = form.Close()
	header := http.Header{"Content-Type": {form.FormDataContentType()}}
	return c.sendFile(ctx, http.MethodPost, path, header, envelope.Bytes()[:headLength], upload.Content, envelope.Bytes()[headLength:])
}

// PutFile sends a file as the body of a request. The path is escaped already.
func (c *Client) PutFile(ctx context.Context, path string, header http.Header, content *io.SectionReader) error {
	_, err := c.sendFile(ctx, http.MethodPut, path, header, nil, content, nil)
	return err
}

// sendFile streams content between head and tail. It states the length, since hosts take no chunked body.
func (c *Client) sendFile(ctx context.Context, method, path string, header http.Header, head []byte, content *io.SectionReader, tail []byte) ([]byte, error) {
	openBody := func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(bytes.NewReader(head), io.NewSectionReader(content, 0, content.Size()), bytes.NewReader(tail))), nil
	}
	body, _ := openBody()
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return nil, fmt.Errorf("%q is not a usable path", path)
	}
	request.Header, request.GetBody, request.ContentLength = c.Header.Clone(), openBody, int64(len(head)+len(tail))+content.Size()
	maps.Copy(request.Header, header)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, wrapRequestError(err)
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if response.StatusCode/100 == 2 {
		return responseBody, err
	}
	// The host's reason is more exact than its status: Moonraker responds 403 for a file that is being printed.
	if reason := parseReason(responseBody); reason != "" {
		return nil, fmt.Errorf("%.200q (HTTP %d)", reason, response.StatusCode)
	}
	return nil, &StatusError{response.StatusCode, path}
}

// parseReason returns the text of an error in the form of OctoPrint, Moonraker or PrusaLink, or "".
func parseReason(responseBody []byte) string {
	var flat struct{ Error, Message string }
	var nested struct{ Error struct{ Message string } }
	_, _ = json.Unmarshal(responseBody, &flat), json.Unmarshal(responseBody, &nested) // At most one form fits.
	return cmp.Or(flat.Error, flat.Message, nested.Error.Message)
}
