package syncutil

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetryLogsEachErrorOnceAndEndsOnlyWithContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		RetryUntilSuccess(ctx, slog.New(slog.NewTextHandler(&log, nil)), "connect", func() error {
			if time.Since(start) < time.Minute {
				return errors.New("refused")
			}
			return errors.New("timed out")
		})
		if elapsed, lineCount := time.Since(start), strings.Count(log.String(), "\n"); elapsed != time.Hour || lineCount != 2 {
			t.Errorf("it ended after %v, and logged:\n%s", elapsed, &log)
		}
	})
}
