package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/frontend/console"
	gateway "writ/internal/frontend/mcp"
	"writ/internal/node"
	"writ/internal/record"
)

// Limits on connections. Those on requests are the API's.
const (
	maxConnections = 8192
	maxHeader      = 64 << 10
	headerPatience = 10 * time.Second
	bodyPatience   = time.Minute
	idlePatience   = 2 * time.Minute
	// lastWords is how long answers have to leave once all effects have ended. What is open then is a stream.
	lastWords    = time.Second
	defaultDrain = 30 * time.Second
)

func init() { register(serveCommand) }

type serveOptions struct {
	listen, certFile, keyFile string
	hosts                     []string
	drain                     time.Duration
}

func serveCommand(a *app) *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{Use: "serve", Short: "Serve MCP, the API and the console over HTTP", Args: takes(0, 0), RunE: func(cmd *cobra.Command, _ []string) error {
		listener, hosts, err := o.open()
		if err != nil {
			return err
		}
		defer listener.Close()
		return a.withNode(cmd, func(n *node.Node) error {
			return o.serve(cmd.Context(), n, listener, hosts)
		})
	}}
	cmd.Flags().StringVar(&o.listen, "listen", "127.0.0.1:9748", "the `address` to listen on; port 0 picks a free one")
	cmd.Flags().StringVar(&o.certFile, "tls-cert", "", "serve HTTPS with this PEM certificate `file`")
	cmd.Flags().StringVar(&o.keyFile, "tls-key", "", "the certificate's key `file`")
	cmd.Flags().StringSliceVar(&o.hosts, "allow-host", nil, "further `names` that Host and Origin may have")
	cmd.Flags().DurationVar(&o.drain, "drain", defaultDrain, "how long effects in flight may take to finish after a signal")
	return cmd
}

// open listens, and returns the host names that the server answers to.
func (o serveOptions) open() (listener net.Listener, hosts []string, err error) {
	host, _, err := net.SplitHostPort(o.listen)
	if err != nil {
		return nil, nil, usageError("--listen must be HOST:PORT, as in 127.0.0.1:9748")
	}
	hosts = []string{host}
	for _, name := range o.hosts {
		if !strings.Contains(name, "//") {
			name = "//" + name
		}
		u, err := url.Parse(name)
		if err != nil || u.Hostname() == "" || strings.Contains(name, "*") {
			return nil, nil, usageError("--allow-host takes whole host names, as in writ.example.com")
		}
		hosts = append(hosts, u.Hostname())
	}
	if (o.certFile == "") != (o.keyFile == "") {
		return nil, nil, usageError("--tls-cert and --tls-key go together")
	}
	var certificate tls.Certificate
	if o.certFile != "" {
		if certificate, err = tls.LoadX509KeyPair(o.certFile, o.keyFile); err != nil {
			return nil, nil, usageError("load the certificate: %w", err)
		}
		hosts = append(hosts, certificate.Leaf.DNSNames...)
	}
	if listener, err = net.Listen("tcp", o.listen); err == nil && o.certFile != "" {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	}
	return listener, hosts, err
}

// serve runs until ctx ends.
func (o serveOptions) serve(ctx context.Context, n *node.Node, listener net.Listener, hosts []string) error {
	door, relay := api.NewServer(n, hosts), gateway.New(n)
	for _, pattern := range []string{"/mcp", "/mcp/{$}", "/mcp/{server}", "/mcp/{server}/{$}"} {
		door.Mount(pattern, func(w http.ResponseWriter, r *http.Request, by engine.Principal) {
			relay.Serve(w, r, by, r.PathValue("server"))
		}, record.Agent)
	}
	console.Mount(ctx, door, n)
	n.Engine.Patrol()
	server := &http.Server{
		Handler: door, MaxHeaderBytes: maxHeader, ConnState: limitConnections(),
		ReadHeaderTimeout: headerPatience, ReadTimeout: bodyPatience, IdleTimeout: idlePatience,
	}
	server.RegisterOnShutdown(relay.Drain)
	scheme := "https"
	if o.certFile == "" {
		if scheme = "http"; !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			slog.Warn("tokens will cross the network unencrypted; give --tls-cert and --tls-key, or put a TLS proxy in front")
		}
	}
	log.Printf("serving on %s://%s", scheme, listener.Addr())
	log.SetFlags(log.LstdFlags)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, o.stop(n, server, relay))
	case <-ctx.Done():
		return o.stop(n, server, relay)
	}
}

// stop lets effects in flight finish and be answered.
func (o serveOptions) stop(n *node.Node, server *http.Server, relay *gateway.Gateway) error {
	impatient, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	drain, cancel := context.WithTimeout(impatient, o.drain)
	defer cancel()
	slog.Info("stopping once the effects in flight have ended; a second signal cancels them")
	answering, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	drained := make(chan error, 1)
	go func() {
		drained <- n.Engine.Close(drain)
		time.AfterFunc(lastWords, hangUp)
	}()
	_ = server.Shutdown(answering) // Close ends what it leaves
	return errors.Join(server.Close(), <-drained, relay.Close(drain))
}

// limitConnections closes at once each connection past the limit.
func limitConnections() func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			open.Add(-1)
		} else if state == http.StateNew && open.Add(1) > maxConnections {
			_ = conn.Close() // it is refused either way
		}
	}
}
