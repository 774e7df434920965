package cli

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"writ/internal/config"
	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/frontend/console"
)

func init() { register(consoleCommand) }

const defaultURL = "http://" + config.DefaultAddress

func consoleCommand(a *app) *cobra.Command {
	o := serveOptions{drain: defaultDrain}
	cmd := &cobra.Command{Use: "console", Short: "Open the console in a browser, and serve it if nothing does", Args: takes(0, 0), PreRunE: refuseInAgentShell}
	cmd.Flags().StringVar(&o.listen, "listen", config.DefaultAddress, "the `address` at which to look for the console, or else serve it")
	return a.onAPI(cmd, func(r run) error {
		invitation, err := api.Invite.Do(r.ctx, r.client, api.None{})
		if err != nil {
			return err
		}
		if invitation.PublicURL == defaultURL {
			invitation.PublicURL = ""
		}
		n := a.node.Load()
		if n == nil {
			remote, _ := url.Parse(strings.TrimSpace(os.Getenv("WRIT_URL"))) // the client has checked it
			return r.invite(cmp.Or(invitation.PublicURL, remote.Scheme+"://"+remote.Host), invitation)
		}
		for _, address := range []string{invitation.PublicURL, "http://" + o.listen} {
			if address != "" && console.ServedAt(r.ctx, n, address) {
				return r.invite(address, invitation)
			}
		}
		listener, hosts, err := o.open()
		if err != nil && !cmd.Flags().Changed("listen") {
			r.note("another program has %s, so links in notifications will not reach this console", o.listen)
			o.listen = "127.0.0.1:0"
			listener, hosts, err = o.open()
		}
		if err != nil {
			return err
		}
		defer listener.Close()
		bound := *listener.Addr().(*net.TCPAddr)
		if bound.IP.IsUnspecified() {
			bound.IP = net.IPv4(127, 0, 0, 1)
		}
		if err := r.invite("http://"+bound.String(), invitation); err != nil {
			return err
		}
		return o.serve(r.ctx, n, listener, hosts)
	})
}

// invite prints the link, alone on standard output, and opens it.
func (r run) invite(address string, invitation api.Invitation) error {
	link := console.Link(address, invitation.Code)
	r.note("this link signs one browser in, within %.0f minutes", engine.CodeLifetime.Minutes())
	if !r.data(map[string]string{"link": link}) {
		r.line("%s", link)
	}
	if public := invitation.PublicURL; public != "" && public != address {
		r.note("on another device, open %s", console.Link(public, invitation.Code))
	}
	openBrowser(link)
	return r.flush()
}
