package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	wire "writ/internal/mcp"
)

const (
	// startLimit allows for a package manager that first downloads the server.
	startLimit = 2 * time.Minute
	// probeLimit is how long silence is borne from a server that may be ignoring a method it does not know.
	probeLimit = 3 * time.Second
)

// handshake connects in the client's own era if the server has it, and otherwise in the other.
func (u *Upstream) handshake() (*conn, error) {
	ctx, cancel := context.WithTimeoutCause(u.life, startLimit, fmt.Errorf("it did not answer within %v", startLimit))
	defer cancel()
	var c *conn
	try := func(ctx context.Context, greet func(*conn, context.Context) error) (err error) {
		if c == nil || c.life.Err() != nil { // some servers exit when greeted in the wrong era
			if c, err = u.dial(); err != nil {
				return err
			}
		}
		return greet(c, ctx)
	}
	probed := false
	if u.options.Client.Version == wire.Modern {
		probe, cancel := context.WithTimeout(ctx, probeLimit)
		defer cancel()
		if try(probe, (*conn).discover) == nil {
			return c, nil
		}
		probed = probe.Err() == nil
	}
	err := try(ctx, (*conn).initialize)
	if err == nil || !probed && c != nil && c.life.Err() == nil && try(ctx, (*conn).discover) == nil {
		return c, nil
	}
	if c != nil {
		c.end(err)
	}
	return nil, err
}

func (c *conn) introduction() (info, capabilities jsontext.Value) {
	client := c.options.Client
	if info, capabilities = client.Info, client.Capabilities; info.Kind() != '{' {
		info = wire.Self
	}
	if capabilities.Kind() != '{' {
		capabilities = jsontext.Value("{}")
	}
	return info, capabilities
}

func (c *conn) discover(ctx context.Context) error {
	c.version.Store(wire.Modern)
	result, err := c.request(ctx, &exchange{method: "server/discover"})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(wire.AsList(result.Get("supportedVersions")), func(v jsontext.Value) bool { return wire.AsText(v) == wire.Modern }) {
		return errors.New("it does not speak " + wire.Modern)
	}
	meta := result.Meta()
	c.hello = wire.Hello{
		Version: wire.Modern, Info: meta.Get(wire.MetaServerInfo), Capabilities: result.Object("capabilities"),
		Rest: result.WithMeta(meta.Without(wire.MetaServerInfo)).Without("supportedVersions", "capabilities", "resultType", "ttlMs", "cacheScope"),
	}
	return nil
}

func (c *conn) initialize(ctx context.Context) error {
	c.version.Store("")
	version := c.options.Client.Version
	if !wire.IsLegacy(version) {
		version = wire.Legacy
	}
	info, capabilities := c.introduction()
	result, err := c.request(ctx, &exchange{method: "initialize", params: wire.Fields("protocolVersion", version, "capabilities", capabilities, "clientInfo", info)})
	if err != nil {
		return err
	}
	if version = cmp.Or(result.Text("protocolVersion"), version); version >= wire.Modern {
		return fmt.Errorf("it answered initialize with the revision %.40q", version)
	}
	c.version.Store(version)
	c.hello = wire.Hello{
		Version: version, Info: result.Get("serverInfo"), Capabilities: result.Object("capabilities"),
		Rest: result.Without("protocolVersion", "serverInfo", "capabilities"),
	}
	return c.link.send(ctx, &wire.Message{Method: "notifications/initialized"}, nil)
}
