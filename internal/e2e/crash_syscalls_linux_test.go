//go:build outside

package e2e

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Seccomp's notifications let a test stop a process at each write and flush, counted over all its threads.
// strace counts for each thread alone, and goroutines move between them.
var interceptedCalls = map[int32]string{
	unix.SYS_WRITE: "write", unix.SYS_WRITEV: "write", unix.SYS_PWRITE64: "write", unix.SYS_FTRUNCATE: "truncate",
	unix.SYS_FSYNC: "flush", unix.SYS_FDATASYNC: "flush",
}

func init() { roles["intercepted"] = execIntercepted }

// execIntercepted becomes a command, after handing the listener for its calls to descriptor 3.
func execIntercepted(command []string) {
	runtime.LockOSThread()
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for call := range interceptedCalls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(call), Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		log.Fatal(err)
	}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		log.Fatal(errno)
	}
	if unix.Sendmsg(3, []byte{0}, unix.UnixRights(int(listener)), nil, 0) == nil {
		_ = syscall.Exec(command[0], command, os.Environ()) // the test sees it end
	}
	os.Exit(1)
}

// boundary is a call by which a process is about to change a file, send to its server, or answer its client.
type boundary struct{ call, target string }

func (b boundary) onDisk() bool { return strings.HasPrefix(b.target, "/") }

// killHere, in place of an error number, kills the process before the call is made.
const killHere = ^syscall.Errno(0)

// interceptor decides the fate of each boundary of one gateway.
type interceptor struct {
	*tillClient
	deciding sync.Mutex
	decide   func(boundary) syscall.Errno
}

// at sets what happens at the boundaries from now on. Nil lets them pass.
func (i *interceptor) at(decide func(boundary) syscall.Errno) {
	i.deciding.Lock()
	defer i.deciding.Unlock()
	i.decide = decide
}

func (b *till) intercept(decide func(boundary) syscall.Errno) *interceptor {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		b.t.Fatal(err)
	}
	defer unix.Close(pair[0])
	cmd := b.command()
	cmd.Args, cmd.ExtraFiles = playing("intercepted", binary, "mcp"), []*os.File{os.NewFile(uintptr(pair[1]), "")}
	cmd.Path = cmd.Args[0]
	i := &interceptor{tillClient: b.launch(cmd), decide: decide}
	_ = cmd.ExtraFiles[0].Close()

	rights := make([]byte, unix.CmsgSpace(4))
	if n, _, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC); n == 0 || err != nil {
		i.kill()
		b.t.Fatalf("intercept system calls: %v %s", err, &i.stderr)
	}
	messages, _ := unix.ParseSocketControlMessage(rights)
	listeners, _ := unix.ParseUnixRights(&messages[0])
	go i.listen(listeners[0])
	return i
}

// The kernel's seccomp_notif and seccomp_notif_resp.
type (
	seccompNotice struct {
		id        uint64
		thread, _ uint32
		call      int32
		_         uint32
		_         uint64
		args      [6]uint64
	}
	seccompVerdict struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

func (i *interceptor) listen(listener int) {
	defer unix.Close(listener)
	for {
		waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, -1); err == nil && waiting[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var notice seccompNotice
		if waiting[0].Revents&unix.POLLIN == 0 || !seccompControl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&notice)) {
			continue
		}
		verdict := seccompVerdict{id: notice.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if errno := i.judge(notice); errno == killHere {
			_ = i.cmd.Process.Kill()
			continue
		} else if errno != 0 {
			verdict = seccompVerdict{id: notice.id, errno: -int32(errno)}
		}
		seccompControl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&verdict))
	}
}

// seccompControl fails only when the calling thread has been interrupted or has died.
func seccompControl(listener int, request uintptr, argument unsafe.Pointer) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(argument))
	return errno == 0
}

func (i *interceptor) judge(notice seccompNotice) syscall.Errno {
	i.deciding.Lock()
	defer i.deciding.Unlock()
	descriptor := notice.args[0]
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", notice.thread, descriptor))
	if i.decide == nil || descriptor == 2 || strings.HasPrefix(target, "anon_inode:") {
		return 0
	}
	return i.decide(boundary{interceptedCalls[notice.call], target})
}
