package node

import (
	"fmt"

	"writ/internal/adapter"
	"writ/internal/config"
)

// Connect opens the way to a server.
func (n *Node) Connect(server *config.Server) (adapter.Adapter, error) {
	return nil, fmt.Errorf("no adapter reaches %s", server.Name)
}
