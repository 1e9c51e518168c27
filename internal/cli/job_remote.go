package cli

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/web/api"
)

// addRemote uploads each file to the server. A temporary store validates, names and slices it as a local one would.
func (c *jobCommand) addRemote(cmd *cobra.Command, paths []string) error {
	server, err := url.Parse(c.server)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return errors.New("--server must be a URL that starts with http:// or https://")
	}
	token := strings.TrimSpace(os.Getenv("TELLWATT_TOKEN"))
	if token == "" {
		return errors.New("--server needs a token of the scope jobs in TELLWATT_TOKEN")
	}
	directory, err := os.MkdirTemp("", "tellwatt-jobs-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	for _, path := range paths {
		if entry, addErr := c.addOne(cmd, jobs.Open(directory), path); addErr != nil {
			err = errors.Join(err, addErr)
		} else if uploadErr := uploadJob(cmd.Context(), server, token, entry); uploadErr != nil {
			err = errors.Join(err, fmt.Errorf("upload %s to %s: %w", entry.Name, server.Redacted(), uploadErr))
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), report.Printable(entry.ID))
		}
	}
	return err
}

func uploadJob(ctx context.Context, server *url.URL, token string, entry jobs.Entry) error {
	file, err := os.Open(entry.Path())
	if err != nil {
		return err
	}
	defer file.Close()
	endpoint := server.JoinPath(api.Prefix, "jobs")
	endpoint.RawQuery = url.Values{"name": {entry.Name}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), file)
	if err != nil {
		return err
	}
	request.ContentLength, request.Header = entry.Bytes, http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/octet-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusCreated {
		return nil
	}
	var problem struct {
		Detail string `json:"detail"`
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // The status is reported in any case.
	_ = json.Unmarshal(body, &problem)                          // A proxy may respond with plain text.
	return fmt.Errorf("%s: %.300s", response.Status, report.Printable(cmp.Or(problem.Detail, strings.TrimSpace(string(body)))))
}
