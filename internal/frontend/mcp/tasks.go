package mcp

import (
	"cmp"

	wire "writ/internal/mcp"
)

// maxTasks bounds the tasks whose servers a session remembers.
const maxTasks = 10_000

// noteTask remembers which server a call started a task on.
func (s *session) noteTask(server string, result wire.Object) {
	id := cmp.Or(result.Text("taskId"), result.Object("task").Text("taskId"))
	if id == "" || len(s.backends) == 1 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = append(s.tasks[max(len(s.tasks)+1-maxTasks, 0):], task{id, server})
}

type task struct{ id, server string }

func (r *request) task() (wire.Object, error) {
	id, server := r.Params.Text("taskId"), ""
	r.mu.Lock()
	for _, t := range r.tasks {
		if t.id == id {
			server = t.server
		}
	}
	r.mu.Unlock()
	for _, b := range r.backends {
		if b.server.Name == server || len(r.backends) == 1 {
			return r.forward(b, r.Params)
		}
	}
	return nil, wire.Faultf(wire.CodeInvalidParams, "writ: unknown task %.200q", id)
}
