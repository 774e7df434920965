package sandbox

import (
	"bufio"
	"encoding/gob"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// greeting is a keeper's first word, to the process that started it and to each that connects.
type greeting struct {
	Enforcement Enforcement
	Private     []string
	// Lacking says why the kernel would not do its part, and Problem why else the keeper could not start.
	Lacking, Problem string
}

// request starts a command. It comes with the three streams.
type request struct {
	Args, Env, Set []string
	Dir            string
	Umask          int
	Limits         Limits
	HostPorts      []uint16
	Alone          bool
	// Leave asks, instead, that the keeper end all its commands and itself.
	Leave bool
}

// launched answers a request. It comes with the proxy's listener, if there is a network, and one for each host port.
type launched struct {
	Problem            string
	NotFound           bool
	Tag                uint64
	Executable, Digest string
	EnvKeys            []string
	HostPorts          []uint16
}

// order concerns a running command.
type order struct {
	Signal       syscall.Signal
	Kill, Report bool
	// Drain comes with a pipe to read to its end.
	Drain bool
}

// report answers an order, or tells that the command has exited.
type report struct {
	Exited           bool
	Status           int
	Cut              string
	Written, Refused []string
	Complete         bool
}

// wire carries messages and descriptors between two copies of this program. It speaks gob because arguments and
// paths are bytes, which JSON would alter.
type wire struct {
	conn     *net.UnixConn
	sending  sync.Mutex
	buffer   *bufio.Writer
	encoder  *gob.Encoder
	decoder  *gob.Decoder
	outgoing []int
	incoming []*os.File
}

const maxDescriptors = 250

func newWire(conn net.Conn) *wire {
	w := &wire{conn: conn.(*net.UnixConn)}
	w.buffer = bufio.NewWriterSize(w, 16<<10)
	w.encoder, w.decoder = gob.NewEncoder(w.buffer), gob.NewDecoder(w)
	return w
}

func wireFrom(file *os.File) (*wire, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return newWire(conn), nil
}

func (w *wire) send(message any, descriptors ...int) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	w.outgoing = descriptors
	if err := w.encoder.Encode(message); err != nil {
		return err
	}
	return w.buffer.Flush()
}

func (w *wire) receive(message any) ([]*os.File, error) {
	err := w.decoder.Decode(message)
	files := w.incoming
	w.incoming = nil
	return files, err
}

func (w *wire) close() { _ = w.conn.Close() }

func (w *wire) Write(p []byte) (int, error) {
	if len(w.outgoing) == 0 {
		return w.conn.Write(p)
	}
	n, _, err := w.conn.WriteMsgUnix(p, unix.UnixRights(w.outgoing...), nil)
	if w.outgoing = nil; err != nil || n == len(p) {
		return n, err
	}
	rest, err := w.conn.Write(p[n:])
	return n + rest, err
}

func (w *wire) Read(p []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4*maxDescriptors))
	n, size, _, _, err := w.conn.ReadMsgUnix(p, control)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, fd := range descriptors {
			w.incoming = append(w.incoming, os.NewFile(uintptr(fd), "passed"))
		}
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, err
}
