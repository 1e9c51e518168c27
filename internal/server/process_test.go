package server_test

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/cli"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/server/servertest/loadgen"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// With this variable set, the test binary is tellwatt itself.
const asTellwatt = "TELLWATT_TEST_PROCESS"

func TestMain(m *testing.M) {
	if os.Getenv(asTellwatt) != "" {
		loadgen.Register()
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	m.Run()
}

// process is `tellwatt serve` as a process of its own, which can be killed and started again.
type process struct {
	t    testing.TB
	args []string
	cmd  *exec.Cmd
	read sync.WaitGroup

	mu         sync.Mutex
	url, token string
}

var (
	printedURL   = regexp.MustCompile(`is at (\S+),`)
	printedToken = regexp.MustCompile(`tw_\w+`)
)

func startProcess(t testing.TB, args ...string) *process {
	p := &process{t: t, args: append([]string{"serve", "--data", t.TempDir(), "--jobs", t.TempDir(), "--listen", "127.0.0.1:0"}, args...)}
	p.start()
	t.Cleanup(p.kill)
	return p
}

func (p *process) start() {
	p.cmd = exec.Command(os.Args[0], p.args...)
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), asTellwatt+"=1"), p.t.Output()
	stdout, err := p.cmd.StdoutPipe()
	testenv.Check(p.t, err)
	testenv.Check(p.t, p.cmd.Start())
	p.read.Go(func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			p.mu.Lock()
			if found := printedURL.FindStringSubmatch(lines.Text()); found != nil {
				p.url = found[1]
			} else if token := printedToken.FindString(lines.Text()); token != "" {
				p.token = token
			}
			p.mu.Unlock()
		}
	})
}

// kill gives the process no chance to clean up.
func (p *process) kill() {
	if p.cmd == nil {
		return
	}
	_ = p.cmd.Process.Kill() // If it has ended by itself, that is reported below.
	p.read.Wait()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() == 2 {
		p.t.Errorf("the server ended by itself: %v", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cmd, p.url = nil, ""
}

// client returns a client for the hub, whose Base is empty while that is not listening.
func (p *process) client() st.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return st.Client{T: p.t, Base: p.url, Token: p.token}
}

// waitForClient returns a client once the hub listens.
func (p *process) waitForClient() st.Client {
	testenv.WaitUntil(p.t, "the server to start", func() bool { c := p.client(); return c.Base != "" && c.Token != "" })
	return p.client()
}

// requestWithRetry repeats a request until the hub answers it, as a careful script would.
func (p *process) requestWithRetry(route string, body []byte) (status int, responseBody []byte) {
	for p.t.Context().Err() == nil {
		if c := p.client(); c.Base != "" {
			if status, responseBody, err := c.Try(route, body); err == nil && status != http.StatusServiceUnavailable {
				return status, responseBody
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	return 0, nil
}
