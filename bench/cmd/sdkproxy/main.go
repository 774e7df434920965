// Sdkproxy is a minimal terminating MCP proxy on the official go-sdk: one shared
// upstream session, tools re-registered at start, default options (-json apart).
package main

import (
	"context"
	"flag"
	"log"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	addr := flag.String("http", "", "listen address (default: stdio)")
	up := flag.String("upstream", "http://127.0.0.1:9000/mcp", "upstream endpoint")
	asJSON := flag.Bool("json", false, "reply with JSON, not SSE")
	flag.Parse()
	ctx, impl := context.Background(), &mcp.Implementation{Name: "sdkproxy", Version: "1"}
	hc := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}
	cs, err := mcp.NewClient(impl, nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: *up, HTTPClient: hc}, nil)
	if err != nil {
		log.Fatal(err)
	}
	s := mcp.NewServer(impl, nil)
	for t, err := range cs.Tools(ctx, nil) {
		if err != nil {
			log.Fatal(err)
		}
		s.AddTool(t, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return cs.CallTool(ctx, &mcp.CallToolParams{Name: r.Params.Name, Arguments: r.Params.Arguments})
		})
	}
	if *addr == "" {
		_ = s.Run(ctx, &mcp.StdioTransport{})
		return
	}
	log.Fatal(http.ListenAndServe(*addr, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{JSONResponse: *asJSON})))
}
