package egress

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// List is the places that may be reached.
type List []entry

// entry is a host, or with a leading "*." the hosts below one. With no port it stands for 80 and 443.
type entry struct {
	host string
	port uint16
}

var hostPattern = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// ParseList reads entries such as "example.com", "*.example.com", "10.0.0.7:8080" and "localhost:5432".
func ParseList(texts []string) (List, error) {
	list := make(List, len(texts))
	for i, text := range texts {
		e, ok := parseEntry(text)
		if !ok {
			return nil, fmt.Errorf("%q must be a host, *.host or host:port, with no scheme or path", text)
		}
		if e.loopback() && e.port == 0 {
			return nil, fmt.Errorf("%q needs a port, as in localhost:5432", text)
		}
		list[i] = e
	}
	return list, nil
}

func parseEntry(text string) (entry, bool) {
	var e entry
	if host, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return e, false
		}
		text, e.port = host, uint16(number)
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		e.host = address.Unmap().String()
		return e, true
	}
	e.host = strings.TrimSuffix(strings.ToLower(text), ".")
	return e, len(e.host) <= 253 && hostPattern.MatchString(e.host)
}

func (e entry) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

func (e entry) loopback() bool {
	return e.host == "localhost" || e.host == "127.0.0.1" || e.host == "::1"
}

func (e entry) covers(place entry) bool {
	if e.port != place.port && (e.port != 0 || place.port != 80 && place.port != 443) {
		return false
	}
	if suffix, wild := strings.CutPrefix(e.host, "*"); wild {
		return strings.HasSuffix(place.host, suffix)
	}
	return e.host == place.host || e.loopback() && place.loopback()
}

func (l List) covers(place entry) bool {
	return slices.ContainsFunc(l, func(e entry) bool { return e.covers(place) })
}

// HostPorts returns the listed ports of this machine's own loopback.
func (l List) HostPorts() []uint16 {
	var ports []uint16
	for _, e := range l {
		if e.loopback() && !slices.Contains(ports, e.port) {
			ports = append(ports, e.port)
		}
	}
	return ports
}

// reserved are the ranges that are not public although netip does not call them private. The IPv6 ones can
// carry an IPv4 address of any kind.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func public(address netip.Addr) bool {
	if address = address.Unmap(); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}
