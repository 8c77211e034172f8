//go:build live

package main

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdpage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// tab is a page open in Chromium. A console message, a dialog or a request fails its test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// startChromium starts a browser that keeps to itself. As root, and only then, chromedp adds --no-sandbox.
func startChromium(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 900), chromedp.Env(cacheEnv(t.TempDir())...))
	for _, flag := range []string{"disable-background-networking", "disable-sync", "disable-component-update", "disable-quic", "disable-gpu"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stopAllocator := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stopAllocator)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	t.Cleanup(stopBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// openTab opens a file, after some steps that prepare the tab.
func openTab(browser context.Context, t *testing.T, path string, prepare ...chromedp.Action[chromedp.Void]) *tab {
	t.Helper()
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
	var mutex sync.Mutex
	var faults []string
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		if fault := faultIn(event, address); fault != "" {
			faults = append(faults, fault)
		}
	}))
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(func() {
		closeTab()
		cancel()
		mutex.Lock()
		defer mutex.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	opened := &tab{t, ctx}
	opened.do(append(prepare, chromedp.Navigate(address))...)
	return opened
}

func faultIn(event any, address string) string {
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if e.Request.URL != address {
			return "request for " + e.Request.URL
		}
	case *runtime.EventExceptionThrown:
		return fmt.Sprint("exception: ", e.ExceptionDetails)
	case *runtime.EventConsoleAPICalled:
		return fmt.Sprint("console.", e.Type)
	case *log.EventEntryAdded:
		return "console: " + e.Entry.Text
	case *cdpage.EventJavascriptDialogOpening:
		return "dialog: " + e.Message
	}
	return ""
}

// sending is a step that sends one command of the DevTools protocol.
func sending[P, R any](command cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, command, params)
		return err
	})
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// until waits for a script's expression to hold.
func (b *tab) until(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(30 * time.Second); !evaluate[bool](b, "Boolean("+expression+")"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s", expression)
		}
	}
}

// untilDrawn waits for every chart in view to show some text.
func (b *tab) untilDrawn() {
	b.t.Helper()
	b.until(`(charts => charts.length && charts.every(chart => chart.querySelector('svg text')))(
		[...document.querySelectorAll('.chart')].filter(chart => chart.checkVisibility()))`)
}

// badge is an expression for the number of a step in the first race.
func badge(step int) string {
	return fmt.Sprintf(`[...document.querySelector('[data-kind=race]').querySelectorAll('.chart text')].find(text => text.textContent === '%d')`, step)
}

func (b *tab) clickStep(step int) {
	b.t.Helper()
	at := evaluate[[2]float64](b, `(number => {
		number.scrollIntoView({block: 'center'});
		const {x, y, width, height} = number.getBoundingClientRect();
		return [x + width / 2, y + height / 2];
	})(`+badge(step)+`)`)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}
