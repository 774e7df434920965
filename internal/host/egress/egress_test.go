package egress

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
)

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "tls=%t key=%s", r.TLS != nil, r.Header.Get("Key"))
})

// fixture is a proxy for which every name leads to one test server.
type fixture struct {
	*Proxy
	t        *testing.T
	client   *http.Client
	port     string
	lookedUp []string
}

// newFixture puts the server's port in place of PORT.
func newFixture(t *testing.T, server *httptest.Server, listed string, secrets ...Secret) *fixture {
	t.Cleanup(server.Close)
	f := &fixture{t: t, client: server.Client()}
	_, f.port, _ = net.SplitHostPort(server.Listener.Addr().String())
	list, err := ParseList(strings.Fields(f.fill(listed)))
	if err != nil {
		t.Fatal(err)
	}
	for i := range secrets {
		secrets[i].Host = f.fill(secrets[i].Host)
	}
	f.Proxy = New(list, secrets)
	f.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		f.lookedUp = append(f.lookedUp, host)
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	transport := f.client.Transport.(*http.Transport)
	transport.Proxy, transport.DialContext = http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()}), nil
	f.transport.TLSClientConfig = transport.TLSClientConfig.Clone()
	f.Serve(listener)
	t.Cleanup(func() { f.Close() })
	return f
}

func (f *fixture) fill(text string) string { return strings.ReplaceAll(text, "PORT", f.port) }

func (f *fixture) expect(address, want string) {
	f.t.Helper()
	response, err := f.client.Get(f.fill(address))
	got := fmt.Sprint(err)
	if err == nil {
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		got = string(body)
	}
	if !strings.HasSuffix(strings.TrimSpace(got), want) {
		f.t.Errorf("%s gave %q, not %q", address, got, want)
	}
}

func TestTunnelsToListedHostsAndRecords(t *testing.T) {
	f := newFixture(t, httptest.NewTLSServer(echo), "Example.com:PORT 127.0.0.1:PORT")
	f.expect("https://example.com:PORT", "tls=true key=")
	if made := f.Take(); len(made) != 1 || made[0].Host != f.fill("example.com:PORT") || made[0].Sent == 0 || made[0].Received == 0 {
		t.Errorf("made: %v", made)
	}
	f.expect("https://example.com:PORT", "tls=true key=")
	f.expect("https://other.invalid:PORT", "Forbidden")
	made, refused := f.Close()
	if len(made) != 1 || !slices.Equal(refused, []string{f.fill("other.invalid:PORT")}) || slices.Contains(f.lookedUp, "other.invalid") {
		t.Errorf("made %v, refused %v, looked up %v", made, refused, f.lookedUp)
	}
}

func TestRefusesAListedNameThatLeadsToAPrivateAddress(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo), "a.invalid:PORT")
	f.expect("http://a.invalid:PORT", "private address, which is not listed under sandbox.network")
	if made, refused := f.Close(); len(made) != 0 || !slices.Equal(refused, []string{f.fill("127.0.0.1:PORT")}) {
		t.Errorf("made %v, refused %v", made, refused)
	}
}

func TestSecretGoesToItsHostOnlyAndOverTLS(t *testing.T) {
	f := newFixture(t, httptest.NewTLSServer(echo), "example.com:PORT 127.0.0.1:PORT", Secret{"example.com:PORT", "Key", "k"})
	f.expect("http://example.com:PORT", "tls=true key=k")
	f = newFixture(t, httptest.NewServer(echo), "example.com:PORT b.invalid:PORT 127.0.0.1:PORT", Secret{"example.com:PORT", "Key", "k"})
	f.expect("http://b.invalid:PORT", "tls=false key=")
}

func TestList(t *testing.T) {
	list, err := ParseList([]string{"a.test", "*.b.test", "c.test:22", "localhost:5432"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"a.test:443": true, "A.test.:80": true, "a.test:22": false, "x.a.test:443": false, "x.y.b.test:443": true, "b.test:443": false,
		"xb.test:443": false, "c.test:22": true, "c.test:443": false, "[::1]:5432": true, "127.0.0.1:5433": false,
	} {
		if place, _ := parseEntry(text); list.covers(place) != want {
			t.Errorf("%s is covered: %t", text, !want)
		}
	}
	for _, text := range []string{"", "*", "https://a.test", "a.test/x", "a.test:0", "a.test:99999", "localhost", "a b"} {
		if _, err := ParseList([]string{text}); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestPublic(t *testing.T) {
	for text, want := range map[string]bool{
		"203.0.113.1": true, "2001:db8::1": true, "64:ff9b::cb00:7101": true, "10.0.0.1": false, "127.0.0.2": false, "169.254.0.1": false,
		"100.64.0.1": false, "0.0.0.0": false, "::1": false, "fd00::1": false, "fe80::1": false, "::ffff:192.168.0.1": false, "64:ff9b::a00:1": false,
	} {
		if public(netip.MustParseAddr(text)) != want {
			t.Errorf("%s is public: %t", text, !want)
		}
	}
}
