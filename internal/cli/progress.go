package cli

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress draws a bar for each stage of long work. It draws nothing for short work, or if the
// output is not a terminal.
type progress struct {
	out         io.Writer
	visibleFrom time.Time
	mutex       sync.Mutex
	stage       string
	bar         *progressbar.ProgressBar
}

func newProgress(out io.Writer) *progress {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return &progress{}
	}
	return &progress{out: out, visibleFrom: time.Now().Add(300 * time.Millisecond)}
}

// The bar is optional, so drawing errors are ignored.
func (p *progress) report(stage string, done, total int) {
	if p.out == nil || time.Now().Before(p.visibleFrom) {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.bar == nil || stage != p.stage || total != p.bar.GetMax() {
		p.clear()
		p.stage, p.bar = stage, progressbar.NewOptions(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(stage),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionShowCount())
	}
	_ = p.bar.Set(done)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
