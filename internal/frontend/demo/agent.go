package demo

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"writ/internal/mcp"
)

const (
	revision   = "2025-11-25"
	lineBuffer = 4096
)

// agent is an MCP client of a gateway process.
type agent struct {
	gateway *exec.Cmd
	in      io.WriteCloser
	out     mcp.Lines
	sent    int
}

// reply is what an agent sees of a call.
type reply struct{ action, status, text string }

func startAgent(gateway *exec.Cmd) (*agent, error) {
	in, inErr := gateway.StdinPipe()
	out, outErr := gateway.StdoutPipe()
	if err := errors.Join(inErr, outErr, gateway.Start()); err != nil {
		return nil, fmt.Errorf("start the gateway: %w", err)
	}
	a := &agent{gateway: gateway, in: in, out: mcp.NewLines(out, lineBuffer)}
	_, err := a.request("initialize", mcp.Fields("protocolVersion", revision, "capabilities", mcp.Fields(), "clientInfo", mcp.Fields("name", "demo", "version", "1")))
	if err == nil {
		_, err = in.Write((&mcp.Message{Method: "notifications/initialized"}).Line())
	}
	if err != nil {
		return nil, errors.Join(err, a.close())
	}
	return a, nil
}

func (a *agent) request(method string, params mcp.Object) (mcp.Object, error) {
	a.sent++
	_, err := a.in.Write((&mcp.Message{ID: mcp.JSON(a.sent), Method: method, Params: params}).Line())
	for err == nil {
		var message *mcp.Message
		if message, err = a.out.Message(); err == nil && message.Method == "" {
			return message.Outcome()
		}
	}
	return nil, fmt.Errorf("talk to the gateway: %w", err)
}

func (a *agent) call(tool string, args mcp.Object) (reply, error) {
	result, err := a.request("tools/call", mcp.Fields("name", tool, "arguments", args))
	var texts []string
	for _, part := range mcp.AsList(result.Get("content")) {
		texts = append(texts, mcp.AsObject(part).Text("text"))
	}
	action := result.Object("_meta").Object("writ/action")
	return reply{action.Text("id"), action.Text("status"), strings.Join(texts, "\n")}, err
}

func (a *agent) close() error { return errors.Join(a.in.Close(), a.gateway.Wait()) }
