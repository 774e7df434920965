package sandbox

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"writ/internal/host/egress"
)

const maxPublished = 256

// ports joins the sandbox's loopback to the host's.
type ports struct {
	keeper *keeper
	// tables is the folder in /proc that describes the sandbox's network.
	tables string

	mu        sync.Mutex
	published map[uint16][]net.Listener
}

// enterNetwork gives the calling thread a network that has only loopback.
func (p *ports) enterNetwork(k *keeper) error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	p.keeper, p.tables, p.published = k, fmt.Sprintf("/proc/self/task/%d/net/", unix.Gettid()), map[uint16][]net.Listener{}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback)
}

// socket makes a socket in the sandbox's network, where it stays whichever thread uses it.
func (p *ports) socket(family int) (fd int, err error) {
	p.keeper.onInside(func() { fd, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0) })
	return fd, err
}

var loopback4 = [4]byte{127, 0, 0, 1}

func (p *ports) listen(port uint16) (int, error) {
	fd, err := p.socket(unix.AF_INET)
	if err != nil {
		return 0, err
	}
	if port != 0 { // commands that run at once each listen for the same host port
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback4, Port: int(port)})
	}
	if err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}

// listenInside returns a listener for a command's proxy, one for each host port that no server of the sandbox's own
// has taken, and the variables that lead to the proxy.
func (p *ports) listenInside(wanted []uint16) (listeners []int, opened []uint16, env []string, err error) {
	fd, err := p.listen(0)
	if err != nil {
		return nil, nil, nil, err
	}
	listeners = []int{fd}
	_, port := addressOf(fd)
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, fmt.Sprintf("%s=http://127.0.0.1:%d", name, port))
	}
	env = append(env, "no_proxy=localhost,127.0.0.1,::1,0.0.0.0", "NO_PROXY=localhost,127.0.0.1,::1,0.0.0.0")
	p.prune()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range wanted[:min(len(wanted), maxDescriptors-1)] {
		if p.published[port] == nil {
			if fd, err := p.listen(port); err == nil {
				listeners, opened = append(listeners, fd), append(opened, port)
			}
		}
	}
	return listeners, opened, env, nil
}

// addressOf returns where to connect to reach a socket. Its port is 0 if it is not an internet socket.
func addressOf(fd int) (unix.Sockaddr, uint16) {
	switch address, _ := unix.Getsockname(fd); address := address.(type) {
	case *unix.SockaddrInet4:
		return address, uint16(address.Port)
	case *unix.SockaddrInet6:
		return address, uint16(address.Port)
	}
	return nil, 0
}

// publish opens on the host's loopback a port that a command is about to listen on, unless the host uses it.
func (p *ports) publish(thread, socket, backlog int) {
	if p.keeper == nil {
		return
	}
	process, err := unix.PidfdOpen(int(statusOfProcess(thread).number("Tgid", 10)), 0)
	if err != nil {
		return
	}
	defer unix.Close(process)
	fd, err := unix.PidfdGetfd(process, socket, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	p.mu.Lock()
	defer p.mu.Unlock()
	// Listening here first settles the port, and keeps prune from finding nothing.
	if address, _ := addressOf(fd); address == nil || unix.Listen(fd, backlog) != nil || len(p.published) >= maxPublished {
		return
	}
	address, port := addressOf(fd)
	if p.published[port] != nil {
		return
	}
	for _, host := range []netip.Addr{netip.AddrFrom4(loopback4), netip.IPv6Loopback()} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(host, port)))
		if err != nil {
			return
		}
		p.published[port] = append(p.published[port], listener)
		go egress.Relay(listener, func() (net.Conn, error) { return p.dial(address) })
	}
}

func (p *ports) dial(address unix.Sockaddr) (net.Conn, error) {
	family := unix.AF_INET
	switch a := address.(type) { // connecting writes to the address, so each connection has a copy
	case *unix.SockaddrInet4:
		address = new(*a)
	case *unix.SockaddrInet6:
		family, address = unix.AF_INET6, new(*a)
	}
	fd, err := p.socket(family)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "inside")
	defer file.Close()
	if err := unix.Connect(fd, address); err != nil {
		return nil, err
	}
	return net.FileConn(file)
}

// prune gives the host back the ports that nothing listens on any more.
func (p *ports) prune() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.published) == 0 {
		return
	}
	listening := map[uint16]bool{}
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile(p.tables + name)
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == "0A" {
				_, digits, _ := strings.Cut(fields[1], ":")
				port, _ := strconv.ParseUint(digits, 16, 16)
				listening[uint16(port)] = true
			}
		}
	}
	for port, listeners := range p.published {
		if !listening[port] {
			for _, listener := range listeners {
				_ = listener.Close()
			}
			delete(p.published, port)
		}
	}
}
