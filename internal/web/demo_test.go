package web_test

import (
	"testing"

	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestSabotagingTheDemoRobotRaisesAnAlarm(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	c := servertest.Config(t)
	c.Demo = true
	s := servertest.Start(t, c)
	testenv.WaitUntil(t, "the robot to work", func() bool {
		m, _ := s.Hub.Machines.Get("demo-robot")
		return m.Cycles > 0
	})
	b := openBrowser(t, s.URL)
	b.signIn(s.Token)
	b.activateControl("Demo robot")
	b.waitForText("The path from above")
	b.checkLayout("robot")
	b.activateControl("Sabotage")
	b.activateControl("See the alert")
	b.waitForText("What to do")
	b.checkLayout("robot-alert")
	b.activateControl("Acknowledge")
	b.waitForText("Closed by admin")
}
