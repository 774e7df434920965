package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
)

// A file of trees is this line, the nodes breadth first, their names, the count of roots and of nodes, and a CRC.
const (
	treesHeader = "writ trees 1\n"
	nodeSize    = 83
	trailerSize = 12
)

var (
	order      = binary.LittleEndian
	errDamaged = errors.New("the journal's copy is damaged")
)

// writeTrees does not flush: a file torn by a loss of power fails its checksum.
func writeTrees(path string, roots []node) error {
	return writeFile(path, false, func(file *os.File) error {
		sum := crc32.NewIEEE()
		w := bufio.NewWriterSize(io.MultiWriter(file, sum), 128<<10)
		_, _ = w.WriteString(treesHeader) // Flush reports any error
		levels, count := [][]node{roots}, 0
		for i := 0; i < len(levels); i++ {
			for k := range levels[i] {
				n := &levels[i][k]
				_, _ = w.Write(n.append(w.AvailableBuffer()))
				if count++; len(n.children) > 0 {
					levels = append(levels, n.children)
				}
			}
		}
		for _, level := range levels {
			for k := range level {
				_, _ = w.WriteString(level[k].name)
			}
		}
		_, _ = w.Write(order.AppendUint32(order.AppendUint32(nil, uint32(len(roots))), uint32(count)))
		if err := w.Flush(); err != nil {
			return err
		}
		_, err := file.Write(order.AppendUint32(nil, sum.Sum32()))
		return err
	})
}

func (n *node) append(b []byte) []byte {
	b = append(b, n.Content[:]...)
	for _, v := range [...]uint64{uint64(n.Size), uint64(n.modified), uint64(n.changed), n.inode} {
		b = order.AppendUint64(b, v)
	}
	for _, v := range [...]uint32{uint32(n.Mode), n.Owner, n.Group, uint32(len(n.children))} {
		b = order.AppendUint32(b, v)
	}
	return append(order.AppendUint16(b, uint16(len(n.name))), byte(n.Coverage))
}

func readTrees(path string) ([]node, error) {
	b, release, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	defer release()
	end := len(b) - trailerSize
	if end < len(treesHeader) || string(b[:len(treesHeader)]) != treesHeader || crc32.ChecksumIEEE(b[:end+8]) != order.Uint32(b[end+8:]) {
		return nil, errDamaged
	}
	roots, nodes := order.Uint32(b[end:]), make([]node, order.Uint32(b[end+4:]))
	b = b[len(treesHeader):end]
	names, unclaimed := string(b[len(nodes)*nodeSize:]), nodes[roots:]
	for i := range nodes {
		n, r := &nodes[i], b[i*nodeSize:]
		n.state = state{digest(r), int64(order.Uint64(r[32:])), fs.FileMode(order.Uint32(r[64:])), order.Uint32(r[68:]), order.Uint32(r[72:]), coverage(r[82])}
		n.stamp = stamp{int64(order.Uint64(r[40:])), int64(order.Uint64(r[48:])), order.Uint64(r[56:])}
		children, length := order.Uint32(r[76:]), order.Uint16(r[80:])
		n.name, names = names[:length], names[length:]
		n.children, unclaimed = unclaimed[:children:children], unclaimed[children:]
	}
	return nodes[:roots], nil
}
