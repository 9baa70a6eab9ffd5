package observe

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

var screenshots = flag.String("screenshots", "", "folder in which to leave pictures of the dashboard")

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T, address string) browser {
	t.Helper()
	path, err := servers.Chromium(t.Context())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(3*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 700), chromedp.Navigate(address)))
	return browser{t, ctx}
}

func (b browser) evaluate(script string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	require.NoError(b.t, err)
	return value
}

// shows waits until the visible text of the elements holds want.
func (b browser) shows(selector, want string) {
	b.t.Helper()
	eventually(b.t, func() error {
		script := fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText)", selector)
		if text := b.evaluate(script); !strings.Contains(text, want) {
			return fmt.Errorf("%s shows %q and not %q, on this page:\n%s", selector, text, want, b.evaluate("document.body.innerText"))
		}
		return nil
	})
}

func (b browser) press(label string) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, chromedp.Click(fmt.Sprintf("button[aria-label^=%q]", label))))
}

func (b browser) shoot(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

// demandLogin restarts the DR API with credentials and a peer, and gives its URL with an operator's.
func (s *sites) demandLogin() string {
	line, secret, code := s.lifeboat("credential", "ann", "--rights", "read,operate,worker")
	require.Zero(s.t, code, secret)
	secret = strings.TrimSpace(secret)
	file := filepath.Join(s.t.TempDir(), "credentials")
	require.NoError(s.t, os.WriteFile(file, []byte(line), 0o600))
	api := s.Process(stack.DRAPI)
	api.Command = append(api.Command, "--credentials-file", file, "--peer", s.Prod.API.URL)
	for _, name := range []string{stack.DRAPI, stack.Mirror, stack.Sink} {
		process := s.Process(name)
		process.Terminate(s.t.Context())
		process.Env = []string{"LIFEBOAT_API_TOKEN=" + secret}
		require.NoError(s.t, process.Start(s.t.Context()))
	}
	for _, path := range []string{"/dashboard/", "/status", "/metrics"} {
		require.ErrorContains(s.t, s.DR.API.Call(s.t.Context(), http.MethodGet, path, nil, nil), "401")
	}
	return strings.Replace(s.DR.API.URL, "://", "://ann:"+secret+"@", 1)
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	s := newSites(t, stacktest.Options{})
	s.DR.API.URL = s.demandLogin()
	page := openBrowser(t, s.DR.API.URL+"/dashboard")
	page.shows(".verdict", "nothing is protected")

	s.write(20000)
	s.Chain.Source.Config["copy.max.bytes.per.second"] = "1000"
	s.Create()
	page.shows(".verdict h2", "Copying")
	page.shows(".copy", "collections")
	page.shoot("copying")
	delete(s.Chain.Source.Config, "copy.max.bytes.per.second")
	require.NoError(t, s.Chain.Source.Put(t.Context()))
	s.write(2000)
	page.shows(".verdict h2", "Protected")
	page.shows(".hop.mirror", "7 days")
	require.Equal(t, "4,3", page.evaluate(`["polygon", "polyline"].map(tag => [...document.querySelectorAll(tag)].filter(e => e.points.length > 0).length)`))
	page.shoot("healthy")

	page.evaluate("window.confirm = () => true")
	page.press("Pause mirror")
	page.shows(".verdict h2", "Mirror paused")
	page.shows(".hop.bad h3", "Mirror")
	page.shows(".answers", "Are the events still retained?")
	s.write(2000)
	page.shoot("broken")
	page.press("Resume mirror")
	page.shows(".verdict h2", "Protected")

	// Only the peer can tell that the source is paused, and not just silent.
	require.NoError(t, s.Chain.Source.Pause(t.Context()))
	page.shows(".verdict h2", "Source paused")

	const markup = `<img src=x onerror="document.title='markup'"> #?/%`
	odd := stack.Connector{API: s.DR.API, Name: markup, Config: map[string]string{
		"connector.class": "lifeboat.MirrorConnector", "source.cluster.bootstrap.servers": s.Prod.Kafka.Bootstrap, "topics": "<b>absent</b>",
	}}
	require.NoError(t, odd.Put(t.Context()))
	page.shows("#connectors td", markup)
	page.shows("#connectors .trace", "<b>absent</b>")
	page.press("Restart <img")
	page.shows("#outcome", "Restarted "+markup)
	require.Equal(t, "0", page.evaluate(`document.querySelectorAll("main img, main b").length`))
	require.Empty(t, page.evaluate(`performance.getEntriesByType("resource").map(r => new URL(r.name).origin).filter(o => o !== location.origin)`))

	s.Process(stack.DRAPI).Kill()
	page.shows("#offline", "The API does not answer")
	page.shoot("offline")
}
