package web_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save each page in this directory: wide and narrow, light and dark")

// browser is a headless Chromium that finds controls by their visible text.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func openBrowser(t *testing.T, base string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, _ = chromedp.NewContext(ctx)
	messages, consoleClosed := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(consoleClosed)
		// This catches script errors and whatever the content policy blocks. Tests provoke HTTP errors deliberately.
		// The test may also reach a field before the browser's own autofocus does.
		ignoredMessages := regexp.MustCompile(`^(Failed to load resource|Autofocus processing was blocked)`)
		for message, err := range messages {
			if err == nil && !ignoredMessages.MatchString(message.Text) && message.Type != "debug" {
				t.Errorf("browser console: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() { quit(); cancel(); <-consoleClosed })
	b := &browser{t, ctx, base}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testenv.Check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) navigate(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.navigate("/")
	b.fillField("token", token+kb.Enter)
	b.waitForText("Sign out")
}

// text evaluates an expression. It is empty while the browser is between two pages.
func (b *browser) text(expression string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.readyState == 'complete' ? String("+expression+") : ''"))
	return value
}

func (b *browser) waitUntil(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); b.text(expression) != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("timed out waiting for %s on this page:\n%s", expression, b.text("document.body.innerText"))
		}
	}
}

func (b *browser) waitForText(text string) {
	b.t.Helper()
	b.waitUntil(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// activateControl uses the keyboard on the first button or link with this text.
func (b *browser) activateControl(text string) {
	b.t.Helper()
	b.focus(fmt.Sprintf(`[...document.querySelectorAll("a, button:enabled:not([aria-busy]), summary")].find((e) => e.checkVisibility() && e.innerText.trim() == %q)`, text))
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) focus(element string) {
	b.t.Helper()
	b.waitUntil("((e) => (e?.focus(), e?.select?.(), e === document.activeElement))(" + element + ")")
}

// fillField types over the field with this name.
func (b *browser) fillField(name, keys string) {
	b.t.Helper()
	b.focus(fmt.Sprintf("document.querySelector('[name=%s]:not([type=hidden])')", name))
	b.do(chromedp.KeyEvent(keys))
}

// checkLayout checks labels, unique IDs and overflow, and saves its screenshots if asked.
func (b *browser) checkLayout(name string) {
	b.t.Helper()
	const unlabelledFields = `[...document.querySelectorAll("input:not([type=hidden]), select, progress")].filter((e) => !e.labels.length && !e.ariaLabel).map((e) => e.outerHTML)`
	const duplicateIDs = `[...document.querySelectorAll("[id]")].map((e) => e.getAttribute("id")).filter((id, i, all) => all.indexOf(id) != i)`
	if violations := b.text(unlabelledFields + ".concat(" + duplicateIDs + ")"); violations != "" {
		b.t.Errorf("%s has fields without a label, or IDs twice: %s", name, violations)
	}
	for _, width := range []int64{320, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		// A card clips its content, so the width of the page alone would miss an overflow.
		const overflowing = `[...document.querySelectorAll("html, .card, .flush td, .entries li, .banner, .tile")].filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML.slice(0, 200))`
		if elements := b.text(overflowing); elements != "" {
			b.t.Errorf("%s overflows at %d pixels: %s", name, width, elements)
		}
		if *screenshots != "" {
			b.saveScreenshots(fmt.Sprintf("%s-%d", name, width), width)
		}
	}
}

func (b *browser) saveScreenshots(name string, width int64) {
	height, err := chromedp.Run(b.ctx, chromedp.Evaluate[int64]("Math.min(document.documentElement.scrollHeight, 2400)"))
	testenv.Check(b.t, err)
	b.do(chromedp.EmulateViewport(width, height))
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		testenv.Check(b.t, err)
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		testenv.Check(b.t, err)
		testenv.Check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), image, 0o644))
	}
	b.do(chromedp.EmulateViewport(width, 800))
}
