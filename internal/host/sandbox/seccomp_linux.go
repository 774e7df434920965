package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rule gives a system call a verdict if all its conditions hold. The first rule that fits decides.
type rule struct {
	call    uint32
	verdict uint32
	when    []condition
}

// condition tests one 32-bit word of the kernel's description of a call.
type condition struct {
	offset uint32
	test   uint16
	value  uint32
}

const (
	forbid    = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	absent    = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	permit    = unix.SECCOMP_RET_ALLOW
	supervise = unix.SECCOMP_RET_USER_NOTIF
)

func argumentIs(n int, value uint32) condition {
	return condition{uint32(16 + 8*n), unix.BPF_JEQ, value}
}

func argumentHas(n int, bits uint32) condition {
	return condition{uint32(16 + 8*n), unix.BPF_JSET, bits}
}

func newRule(call, verdict uint32, when ...condition) rule { return rule{call, verdict, when} }

// supervisedRules announce the calls that change files, and keep those from going round the supervisor.
func supervisedRules() []rule {
	const writing = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
	anyNewLimit := argumentHas(2, ^uint32(0))
	anyNewLimitHigh := anyNewLimit
	anyNewLimitHigh.offset += 4
	rules := []rule{
		newRule(unix.SYS_LISTEN, supervise), newRule(unix.SYS_OPENAT2, absent), newRule(unix.SYS_IO_URING_SETUP, absent),
		newRule(unix.SYS_SETRLIMIT, forbid, argumentIs(0, tagLimit)),
		newRule(unix.SYS_PRLIMIT64, forbid, argumentIs(1, tagLimit), anyNewLimit),
		newRule(unix.SYS_PRLIMIT64, forbid, argumentIs(1, tagLimit), anyNewLimitHigh),
	}
	for number, shape := range fileCalls {
		r := newRule(number, supervise)
		if flags := slices.Index([]byte(shape.arguments), 'f'); shape.operation == opOpen && flags >= 0 {
			r.when = []condition{argumentHas(flags, writing)}
		}
		rules = append(rules, r)
	}
	return rules
}

// forbiddenRules close the ways out that namespaces and Landlock leave.
func forbiddenRules(l *layout) []rule {
	rules := []rule{
		// A filter cannot see the flags of clone3, and its callers fall back to clone.
		newRule(unix.SYS_CLONE3, absent),
		newRule(unix.SYS_CLONE, forbid, argumentHas(0, unix.CLONE_NEWUSER)), newRule(unix.SYS_UNSHARE, forbid, argumentHas(0, unix.CLONE_NEWUSER)),
		// These type into the user's terminal.
		newRule(unix.SYS_IOCTL, forbid, argumentIs(1, unix.TIOCSTI)), newRule(unix.SYS_IOCTL, forbid, argumentIs(1, unix.TIOCLINUX)),
	}
	for _, call := range []uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
		unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG,
	} {
		rules = append(rules, newRule(call, forbid))
	}
	var families []uint32
	if l.has(namespaces) {
		families = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
	} else {
		if landlockVersion() >= landlockSockets {
			families = []uint32{unix.AF_UNIX}
		} else { // one of a pair of datagram sockets can still send to any path
			rules = append(rules, newRule(unix.SYS_SOCKETPAIR, forbid, argumentHas(1, unix.SOCK_DGRAM)))
		}
		for _, call := range []uint32{unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_SEMCTL} {
			rules = append(rules, newRule(call, forbid))
		}
	}
	for _, family := range families {
		rules = append(rules, newRule(unix.SYS_SOCKET, permit, argumentIs(0, family)))
	}
	return append(rules, newRule(unix.SYS_SOCKET, forbid))
}

func assemble(architecture uint32, rules []rule) []unix.SockFilter {
	const load, jump, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	const x32 = 0x40000000
	// Other calling conventions number the calls differently.
	program := []unix.SockFilter{
		{Code: load, K: 4}, {Code: jump | unix.BPF_JEQ, K: architecture, Jt: 1}, {Code: give, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: load, K: 0}, {Code: jump | unix.BPF_JGE, K: x32, Jf: 1}, {Code: give, K: absent},
	}
	for _, r := range rules {
		conditions := append([]condition{{0, unix.BPF_JEQ, r.call}}, r.when...)
		for i, c := range conditions {
			toNextRule := uint8(2*(len(conditions)-i) - 1)
			program = append(program, unix.SockFilter{Code: load, K: c.offset}, unix.SockFilter{Code: jump | c.test, K: c.value, Jf: toNextRule})
		}
		program = append(program, unix.SockFilter{Code: give, K: r.verdict})
	}
	return append(program, unix.SockFilter{Code: give, K: permit})
}

// installFilter binds the calling thread, and returns the descriptor on which supervised calls are announced.
func installFilter(l *layout) (int, error) {
	architecture, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return 0, fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	rules := supervisedRules()
	if l.has(syscallFilter) {
		rules = append(rules, forbiddenRules(l)...)
	}
	program := assemble(architecture, rules)
	// Were a signal to interrupt a call that the supervisor is performing, the call would be made twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return 0, fmt.Errorf("install a seccomp filter, which needs Linux 5.19 and no other supervisor: %w", errno)
	}
	return int(fd), nil
}
