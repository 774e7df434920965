// Mcpserver is a minimal, fast MCP server for benchmarks. It serves stdio, or
// with -http stateless streamable HTTP at /mcp and the record count at /count.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"bench/rawjson"
)

const (
	maxMessage = 64 << 20
	schema     = `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`
	tools      = `{"tools":[` +
		`{"name":"echo","description":"Returns text.","inputSchema":` + schema + `,"annotations":{"readOnlyHint":true,"openWorldHint":false}},` +
		`{"name":"record","description":"Counts one execution and returns text.","inputSchema":` + schema + `,"annotations":{"readOnlyHint":false,"idempotentHint":false}}]}`
)

var (
	records atomic.Int64
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	sse     = flag.Bool("sse", false, "answer HTTP requests as SSE, not JSON")
)

// handle appends the reply to msg, if it needs one, to out.
func handle(out *bytes.Buffer, msg []byte) (replied bool) {
	id, method := rawjson.Get(msg, "id"), rawjson.String(msg, "method")
	if id == nil || method == "" {
		return false // a notification or a response
	}
	out.WriteString(`{"jsonrpc":"2.0","id":`)
	out.Write(id)
	switch params := rawjson.Get(msg, "params"); method {
	case "initialize":
		version := rawjson.String(params, "protocolVersion")
		if version != "2025-06-18" && version != "2025-03-26" {
			version = "2025-11-25"
		}
		fmt.Fprintf(out, `,"result":{"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"mcpserver","version":"1"}}}`, version)
	case "ping":
		out.WriteString(`,"result":{}}`)
	case "tools/list":
		out.WriteString(`,"result":` + tools + `}`)
	case "tools/call":
		name, text := rawjson.String(params, "name"), rawjson.Get(params, "arguments", "text")
		if name != "echo" && name != "record" || len(text) == 0 || text[0] != '"' {
			out.WriteString(`,"error":{"code":-32602,"message":"unknown tool or no text"}}`)
			break
		}
		if name == "record" {
			records.Add(1)
		}
		out.WriteString(`,"result":{"content":[{"type":"text","text":`)
		out.Write(text)
		out.WriteString(`}]}}`)
	default:
		out.WriteString(`,"error":{"code":-32601,"message":"method not found"}}`)
	}
	return true
}

func serveHTTP(w http.ResponseWriter, r *http.Request) {
	in, out := buffers.Get().(*bytes.Buffer), buffers.Get().(*bytes.Buffer)
	defer func() { in.Reset(); out.Reset(); buffers.Put(in); buffers.Put(out) }()
	if _, err := in.ReadFrom(http.MaxBytesReader(w, r.Body, maxMessage)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	contentType, tail := "application/json", ""
	if *sse {
		contentType, tail = "text/event-stream", "\n\n"
		out.WriteString("event: message\ndata: ")
	}
	if !handle(out, in.Bytes()) {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	out.WriteString(tail)
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", fmt.Sprint(out.Len()))
	_, _ = w.Write(out.Bytes())
}

func main() {
	addr := flag.String("http", "", "listen address, such as 127.0.0.1:9000 (default: stdio)")
	flag.Parse()
	if *addr != "" {
		http.HandleFunc("POST /mcp", serveHTTP)
		http.HandleFunc("GET /count", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, records.Load()) })
		log.Fatal(http.ListenAndServe(*addr, nil))
	}
	in := bufio.NewScanner(os.Stdin)
	in.Buffer(make([]byte, 1<<20), maxMessage)
	var out bytes.Buffer
	for in.Scan() {
		if handle(&out, in.Bytes()) {
			out.WriteByte('\n')
			_, _ = out.WriteTo(os.Stdout)
		}
	}
	log.Printf("records=%d", records.Load())
}
