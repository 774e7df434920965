package node

import "writ/internal/adapter"

func (n *Node) rollback() adapter.Adapter { return nil }
