package demo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ/internal/mcp"
)

// tools are the file server's. Appending is not idempotent, so a second run would show in the file.
const tools = `[
{"name": "read_file", "description": "Read a file.", "annotations": {"readOnlyHint": true},
 "inputSchema": {"type": "object", "required": ["file"], "properties": {"file": {"type": "string"}}}},
{"name": "append_line", "description": "Add a line to the end of a file.",
 "inputSchema": {"type": "object", "required": ["file", "line"], "properties": {"file": {"type": "string"}, "line": {"type": "string"}}}},
{"name": "remove_line", "description": "Remove a line from the end of a file.",
 "inputSchema": {"type": "object", "required": ["file", "line"], "properties": {"file": {"type": "string"}, "line": {"type": "string"}}}}
]`

// Serve is an MCP server for the files in one folder. It knows nothing of writ.
func Serve(folder string, in io.Reader, out io.Writer) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	lines := mcp.NewLines(in, lineBuffer)
	for {
		request, err := lines.Message()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !request.IsRequest() {
			continue
		}
		result, fault := answer(root, request)
		if _, err := out.Write(mcp.Answer(request.ID, result, fault).Line()); err != nil {
			return err
		}
	}
}

func answer(root *os.Root, request *mcp.Message) (mcp.Object, error) {
	switch request.Method {
	case "initialize":
		return mcp.Fields("protocolVersion", revision, "capabilities", mcp.Fields("tools", mcp.Fields()), "serverInfo", mcp.Fields("name", "files", "version", "1")), nil
	case "tools/list":
		return mcp.Fields("tools", jsontext.Value(strings.ReplaceAll(tools, "\n", ""))), nil
	case "tools/call":
		args := request.Params.Object("arguments")
		text, err := perform(root, request.Params.Text("name"), args.Text("file"), args.Text("line")+"\n")
		if err != nil {
			text = err.Error()
		}
		return mcp.Fields("content", []map[string]string{{"type": "text", "text": text}}, "isError", err != nil), nil
	}
	return nil, mcp.Faultf(mcp.CodeMethodNotFound, "there is no method %q", request.Method)
}

func perform(root *os.Root, tool, file, line string) (string, error) {
	content, err := root.ReadFile(file)
	if err != nil {
		return "", err
	}
	rest, isLast := strings.CutSuffix(string(content), line)
	switch {
	case tool == "read_file":
		return string(content), nil
	case tool == "append_line":
		return "Added the line.", root.WriteFile(file, append(content, line...), 0o600)
	case tool == "remove_line" && isLast:
		return "Removed the line.", root.WriteFile(file, []byte(rest), 0o600)
	}
	return "", fmt.Errorf("cannot %s in %s", tool, file)
}
