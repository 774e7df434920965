package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"bench/rawjson"
)

const maxMessage = 64 << 20

var (
	transport = &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true}
	buffers   = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, 256<<10)) }}
)

// httpConn is a streamable HTTP session. Its header changes only during initialize.
type httpConn struct {
	client  http.Client
	url     string
	header  http.Header
	started bool
}

func dialHTTP(url string, extra http.Header) *httpConn {
	h := extra.Clone()
	h.Set("Content-Type", "application/json")
	h.Set("Accept", "application/json, text/event-stream")
	return &httpConn{client: http.Client{Transport: transport, Timeout: *timeout}, url: url, header: h}
}

func (c *httpConn) do(method string, body []byte) (*http.Response, error) {
	req, err := http.NewRequest(method, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = c.header.Clone()
	return c.client.Do(req)
}

func (c *httpConn) send(id string, msg []byte, check func([]byte) error) error {
	resp, err := c.do(http.MethodPost, msg)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	defer func() { _, _ = io.Copy(io.Discard, resp.Body) }() // so that the connection is reused
	if !c.started {
		c.started = true
		if s := resp.Header.Get("Mcp-Session-Id"); s != "" {
			c.header.Set("Mcp-Session-Id", s)
		}
	}
	buf := buffers.Get().(*bytes.Buffer)
	defer func() { buf.Reset(); buffers.Put(buf) }()
	if id != "" && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return readSSE(resp.Body, buf, id, check)
	}
	switch _, err := buf.ReadFrom(resp.Body); {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("%s: %.300s", resp.Status, buf)
	case id == "":
		return nil
	}
	return check(buf.Bytes())
}

// readSSE skips events until the one that answers id.
func readSSE(body io.Reader, data *bytes.Buffer, id string, check func([]byte) error) error {
	scratch := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(scratch)
	lines := bufio.NewScanner(body)
	lines.Buffer(scratch.AvailableBuffer(), maxMessage)
	for lines.Scan() {
		if rest, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			data.Write(rest)
			data.WriteByte('\n')
		} else if len(lines.Bytes()) == 0 {
			if replyID(data.Bytes()) == id {
				return check(data.Bytes())
			}
			data.Reset()
		}
	}
	return fmt.Errorf("event stream ended with no reply (read error: %v)", lines.Err())
}

// replyID returns the id of a response, or "" for any other message.
func replyID(msg []byte) string {
	if rawjson.Get(msg, "method") != nil {
		return ""
	}
	return rawjson.String(msg, "id")
}

func (c *httpConn) close() {
	if c.header.Get("Mcp-Session-Id") != "" {
		if resp, err := c.do(http.MethodDelete, nil); err == nil {
			resp.Body.Close()
		}
	}
}
