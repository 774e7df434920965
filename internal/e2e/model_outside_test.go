//go:build outside

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// modelScript is a model that calls one tool for as long as again says so, given the results up to now.
type modelScript struct {
	tool      string
	arguments map[string]any
	again     func(results []string) bool
}

// modelRequest has the parts that matter of a request to any of the three providers.
type modelRequest struct {
	Tools    []modelTool `json:"tools"`
	Messages []struct {
		Content jsontext.Value `json:"content"`
	} `json:"messages"`
	Input    []modelItem `json:"input"`
	Contents []struct {
		Parts []modelItem `json:"parts"`
	} `json:"contents"`
}

type modelTool struct {
	Name      string      `json:"name"`
	Members   []modelTool `json:"tools"`
	Functions []modelTool `json:"functionDeclarations"`
}

type modelItem struct {
	Type     string         `json:"type"`
	Content  jsontext.Value `json:"content"`
	Output   jsontext.Value `json:"output"`
	Response jsontext.Value `json:"functionResponse"`
}

func (r modelRequest) results() (results []string) {
	items := r.Input
	for _, message := range r.Messages {
		var blocks []modelItem
		_ = json.Unmarshal(message.Content, &blocks) // plain text has no blocks
		items = append(items, blocks...)
	}
	for _, content := range r.Contents {
		items = append(items, content.Parts...)
	}
	for _, item := range items {
		if item.Type == "tool_result" {
			results = append(results, string(item.Content))
		} else if result := string(item.Output) + string(item.Response); result != "" {
			results = append(results, result)
		}
	}
	return results
}

// offered finds a tool under whatever prefix or namespace the agent gave it.
func (r modelRequest) offered(server, tool string) (namespace, name string) {
	for _, group := range r.Tools {
		for _, member := range append(append(group.Members, group.Functions...), modelTool{}) {
			if whole := group.Name + member.Name; strings.Contains(whole, server) && strings.HasSuffix(whole, tool) {
				if member.Name == "" {
					return "", group.Name
				}
				return group.Name, member.Name
			}
		}
	}
	return "", ""
}

// serveModel speaks Anthropic's, OpenAI's and Google's streaming protocols on loopback.
func serveModel(t *testing.T, script modelScript) string {
	type object = map[string]any
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request modelRequest
		if err := json.UnmarshalRead(r.Body, &request); err != nil {
			http.NotFound(w, r)
			return
		}
		server, tool, _ := strings.Cut(script.tool, ".")
		namespace, name := request.offered(server, tool)
		t.Logf("model: %s offers %d tools, among them %q", r.URL.Path, len(request.Tools), namespace+name)
		results := request.results()
		calls := name != "" && script.again(results)
		id := fmt.Sprint("call_", len(results))
		arguments, _ := json.Marshal(script.arguments)

		w.Header().Set("Content-Type", "text/event-stream")
		send := func(kind string, event object) {
			if kind != "" {
				event["type"] = kind
				fmt.Fprintf(w, "event: %s\n", kind)
			}
			data, _ := json.Marshal(event)
			fmt.Fprintf(w, "data: %s\n\n", data)
		}
		usage := object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
		switch {
		case strings.HasSuffix(r.URL.Path, "/messages"):
			block, delta, reason := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Finished."}, "end_turn"
			if calls {
				block, delta, reason = object{"type": "tool_use", "id": id, "name": name, "input": object{}}, object{"type": "input_json_delta", "partial_json": string(arguments)}, "tool_use"
			}
			send("message_start", object{"message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}})
			send("content_block_start", object{"index": 0, "content_block": block})
			send("content_block_delta", object{"index": 0, "delta": delta})
			send("content_block_stop", object{"index": 0})
			send("message_delta", object{"delta": object{"stop_reason": reason}, "usage": usage})
			send("message_stop", object{})
		case strings.HasSuffix(r.URL.Path, "/responses"):
			item := object{"type": "message", "role": "assistant", "content": []any{object{"type": "output_text", "text": "Finished."}}}
			if calls {
				item = object{"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": string(arguments)}
			}
			send("response.created", object{"response": object{"id": "resp_" + id}})
			send("response.output_item.done", object{"item": item})
			send("response.completed", object{"response": object{"id": "resp_" + id, "usage": usage}})
		case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
			part := object{"text": "Finished."}
			if calls {
				part = object{"functionCall": object{"name": name, "args": script.arguments}}
			}
			send("", object{"candidates": []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}}})
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}
