package engine

import (
	"fmt"

	"writ/internal/adapter"
)

// readingWay returns an adapter through which to look at a target: the caller's own if it has one.
func (e *Engine) readingWay(server, target string, via adapter.Adapter) (adapter.Adapter, error) {
	if _, performs := via.(*callerTools); via != nil && !performs {
		return via, nil
	}
	return e.connect(server, target)
}

// connect opens a configured server for the engine's own calls about an action on a target.
func (e *Engine) connect(server, target string) (adapter.Adapter, error) {
	v, err := e.current()
	if err != nil {
		return nil, err
	}
	configured := *v.config.Server(server)
	if !configured.Reachable() {
		return nil, Errorf(ErrConflict, "the config does not say how to reach %s; give servers.%[1]s a command or a url", server)
	}
	if configured.Dir == "" {
		configured.Dir = v.pins[target].Dir
	}
	key := fmt.Sprint(server, " ", configured.Dir, " ", v.config.Version)
	e.mu.Lock()
	defer e.mu.Unlock()
	via := e.connections[key]
	if via == nil {
		if via, err = e.Connect(&configured); err != nil {
			return nil, err
		}
		e.connections[key] = via
	}
	if now := e.targetID(via); now != target && target != e.targetID(&callerTools{server: server}) {
		return nil, Errorf(ErrConflict, "%s is now %s, and the action was on %s; put its old command or url back first", server, now, target)
	}
	return via, nil
}
