//go:build outside

package e2e

import (
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestConformanceSuitePassesThroughWrit(t *testing.T) {
	reference := filepath.Join(t.TempDir(), "everything")
	if out, err := exec.Command("go", "build", "-o", reference, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for revision, required := range map[string]int{modernEra: 37, legacyEra: 30} {
		t.Run(revision, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			address := listener.Addr().String()
			_ = listener.Close()
			server := exec.CommandContext(t.Context(), reference, "-http", address, "-stateless="+strconv.FormatBool(revision == modernEra))
			if err := server.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = server.Wait() })
			gatewayAwait(t, "the reference server", func() bool {
				conn, err := net.Dial("tcp", address)
				return err == nil && conn.Close() == nil
			})

			u := newUser(t, gatewayAllow+fmt.Sprintf("servers: {ref: {url: 'http://%s/mcp', tools: {'*': {repeatable: true}}}}", address))
			token := u.apiToken("suite")
			writ, _ := url.Parse(u.serveAPI().url)
			proxy := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(writ)
				r.Out.Host = r.In.Host
				r.Out.Header.Set("Authorization", "Bearer "+token)
			}})
			defer proxy.Close()
			suite := exec.Command("conformance", "server", "--url", proxy.URL+"/mcp", "--requirements", revision)
			suite.Dir = u.home
			out, err := suite.CombinedOutput()
			scored, _, _ := strings.Cut(string(out), "Not scored")
			if passed := len(regexp.MustCompile(`(?m)^✓ \S+: \d+ passed, 0 failed`).FindAllString(scored, -1)); err != nil || passed < required {
				t.Fatalf("%d of %d scenarios passed (%v):\n%s", passed, required, err, out)
			}
		})
	}
}

func TestFilesystemServerIsHeldAndApprovedWithNoConfig(t *testing.T) {
	for _, era := range gatewayEras {
		t.Run(era, func(t *testing.T) {
			u, dir := newUser(t, ""), t.TempDir()
			gateway := u.command("mcp", "--", "npx", "-y", "@modelcontextprotocol/server-filesystem", dir)
			// There npx finds the pinned package, and needs no registry.
			gateway.Dir, gateway.Env = os.Getenv("WRIT_TEST_NPM"), append(gateway.Env, "npm_config_offline=true", "npm_config_update_notifier=false")
			client := gatewayConnect(t, era, &sdk.CommandTransport{Command: gateway})
			client.expect("list_directory", map[string]any{"path": dir}, "done", "")

			note, answered := filepath.Join(dir, "note"), make(chan struct{})
			write := map[string]any{"path": note, "content": "hello"}
			go func() {
				defer close(answered)
				client.expect("write_file", write, "done", "wrote")
			}()
			id := u.gatewayPending("filesystem.write_file")
			if _, err := os.Stat(note); err == nil {
				t.Error("the file was written before it was approved")
			}
			u.run("approve", id)
			<-answered
			client.expect("read_text_file", map[string]any{"path": note}, "done", "hello")
			client.expect("write_file", map[string]any{"path": note}, "denied", "content")
		})
	}
}

func TestOlderServerGetsANewerClientsRoots(t *testing.T) {
	u, dir := newUser(t, ""), t.TempDir()
	client := gatewayConnect(t, modernEra, &sdk.CommandTransport{Command: u.command("mcp", "--", "mcp-server-filesystem")}, &sdk.Root{URI: "file://" + dir}) //nolint:staticcheck // real clients still use roots
	client.tools()
	client.expect("list_allowed_directories", nil, "done", dir)
}
