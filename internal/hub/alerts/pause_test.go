package alerts

import (
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/store"
)

func TestUnconfirmedPauseTimesOut(t *testing.T) {
	sent := time.Now()
	for _, test := range []struct {
		from         store.PauseState
		after        time.Duration
		state        store.PauseState
		expectedText string
	}{
		{store.PauseSent, time.Minute, "", ""},
		{store.PauseStopping, time.Minute, "", ""},
		{store.PausePending, confirmationTimeout, "", ""},
		{store.PausePending, pendingTimeout, store.PauseUnconfirmed, "no sign"},
		{store.PauseRequested, time.Hour, "", ""},
		{store.PauseSent, confirmationTimeout, store.PauseUnconfirmed, "no sign"},
		{store.PauseStopping, confirmationTimeout, store.PauseUnconfirmed, "says that it has paused"},
	} {
		transition := evaluatePause(store.Alert{Pause: test.from, PauseTime: sent}, false, sent.Add(test.after))
		if transition.state != test.state || !strings.Contains(transition.text, test.expectedText) {
			t.Errorf("%+v: got %+v", test, transition)
		}
	}
}
