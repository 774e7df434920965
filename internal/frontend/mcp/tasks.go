package mcp

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	wire "writ/internal/mcp"
)

// maxTasks bounds the tasks whose servers a session remembers.
const maxTasks = 10_000

// noteTask remembers which server a call started a task on.
func (s *session) noteTask(server string, result wire.Object) {
	id := cmp.Or(result.Text("taskId"), result.Object("task").Text("taskId"))
	if id == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = append(s.tasks[max(len(s.tasks)+1-maxTasks, 0):], task{id, server})
}

type task struct{ id, server string }

func (s *session) serverOf(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range slices.Backward(s.tasks) {
		if t.id == id {
			return t.server
		}
	}
	return ""
}

// listTasks shows an HTTP client only its own: to a server, all of writ's principals may be one account.
func (r *request) listTasks() (wire.Object, error) {
	result, err := r.list("tasks", "tasks")
	if err != nil || r.lasting {
		return result, err
	}
	foreign := func(t jsontext.Value) bool { return r.serverOf(wire.AsObject(t).Text("taskId")) == "" }
	return result.With("tasks", slices.DeleteFunc(wire.AsList(result.Get("tasks")), foreign)), nil
}

func (r *request) task() (wire.Object, error) {
	id := r.Params.Text("taskId")
	server := r.serverOf(id)
	for _, b := range r.backends {
		if b.server.Name == server || len(r.backends) == 1 {
			return r.forward(b, r.Params)
		}
	}
	return nil, wire.Faultf(wire.CodeInvalidParams, "writ: unknown task %.200q", id)
}
