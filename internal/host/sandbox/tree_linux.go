package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A command's processes are known by a tag that they inherit and cannot shed: the value of a resource limit that
// Linux no longer uses, and that the system call filter keeps them from setting. Unlike a cgroup it needs no
// privilege, and unlike a process group it survives setsid.
const (
	tagLimit = unix.RLIMIT_LOCKS
	leastTag = 1 << 61

	maxWritten = 1_000_000
	maxRefused = 100
)

func setTag(tag uint64) error {
	return unix.Prlimit(0, tagLimit, &unix.Rlimit{Cur: tag, Max: unix.RLIM_INFINITY}, nil)
}

func tagOf(pid int) uint64 {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, tagLimit, nil, &limit) // what is gone, or another user's, has none
	return limit.Cur
}

// census lists the processes of each tag.
func census() map[uint64][]int {
	all := map[uint64][]int{}
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	self := os.Getpid()
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid != self {
			tag := tagOf(pid)
			all[tag] = append(all[tag], pid)
		}
	}
	return all
}

// killTagged returns when two counts in a row find nothing alive, as one can miss a process that forks and exits.
func killTagged(tag uint64) {
	deadline := time.Now().Add(10 * time.Second)
	for quiet := 0; tag >= leastTag && quiet < 2 && time.Now().Before(deadline); quiet++ {
		pids := census()[tag]
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		if slices.ContainsFunc(pids, func(pid int) bool { return statusOfProcess(pid).number("VmSize", 10) > 0 }) {
			quiet = -1
			time.Sleep(time.Millisecond)
		}
	}
}

// processStatus is the text of /proc/PID/status.
type processStatus []byte

func statusOfProcess(pid int) processStatus {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/status", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	text := make([]byte, 4096)
	n, _ := unix.Read(fd, text)
	return text[:max(n, 0)]
}

func (s processStatus) number(field string, base int) int64 {
	_, rest, _ := bytes.Cut(s, []byte("\n"+field+":"))
	rest, _, _ = bytes.Cut(rest, []byte("\n"))
	number, _ := strconv.ParseInt(string(bytes.Trim(rest, " \tkB")), base, 64)
	return number
}

func umaskOf(pid int) int { return int(statusOfProcess(pid).number("Umask", 8)) }

// tree is a command and all that it starts.
type tree struct {
	tag    uint64
	pid    int
	limits Limits
	exited chan int
	// reaped and absences belong to the keeper's lock.
	reaped   bool
	absences int

	mu               sync.Mutex
	finished, killed bool
	cut              string
	written          map[string]bool
	overflowed       bool
	refused          []string
}

func (t *tree) kill(why string) {
	t.mu.Lock()
	t.killed, t.cut = true, cmp.Or(t.cut, why)
	t.mu.Unlock()
	killTagged(t.tag)
}

// abandon ends a command whose client has gone, unless it had already finished.
func (t *tree) abandon() {
	t.mu.Lock()
	finished := t.finished
	t.mu.Unlock()
	if !finished {
		t.kill("")
	}
}

func (t *tree) finish() (killed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished = true
	return t.killed
}

func (t *tree) isKilled() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.killed
}

func (t *tree) wrote(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.overflowed = t.overflowed || len(t.written) >= maxWritten; !t.overflowed && !t.finished {
		t.written[path] = true
	}
}

func (t *tree) wasRefused(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.refused) < maxRefused && !slices.Contains(t.refused, path) {
		t.refused = append(t.refused, path)
	}
}

func (t *tree) report() report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := report{Cut: t.cut, Written: slices.Sorted(maps.Keys(t.written)), Complete: !t.overflowed, Refused: slices.Clone(t.refused)}
	t.written, t.overflowed = map[string]bool{}, false
	return r
}

// excess says which bound the processes are past, if any.
func (t *tree) excess(pids []int) string {
	if t.limits.Processes > 0 && len(pids) > t.limits.Processes {
		return fmt.Sprintf("it started more than its limit of %d processes", t.limits.Processes)
	}
	var used int64
	for _, pid := range pids {
		status := statusOfProcess(pid)
		used += (status.number("RssAnon", 10) + status.number("RssShmem", 10) + status.number("VmSwap", 10)) << 10
	}
	if t.limits.Memory > 0 && used > t.limits.Memory {
		return fmt.Sprintf("it used more than its limit of %d bytes of memory", t.limits.Memory)
	}
	return ""
}

// checkTrees ends the trees that are past their bounds, and forgets those that have died out.
func (k *keeper) checkTrees() {
	k.mu.Lock()
	trees := maps.Clone(k.trees)
	k.mu.Unlock()
	if len(trees) == 0 {
		return
	}
	all := census()
	for tag, t := range trees {
		if why := t.excess(all[tag]); why != "" {
			t.kill(why)
		}
		k.mu.Lock()
		if t.absences++; len(all[tag]) > 0 || !t.reaped || all == nil {
			t.absences = 0
		}
		if t.absences > 1 {
			delete(k.trees, tag)
		}
		k.mu.Unlock()
	}
}

func (k *keeper) treeOf(pid int) *tree {
	tag := tagOf(pid)
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.trees[tag]
}

// reap collects commands and orphans alike.
func (k *keeper) reap() {
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)
	for ; ; <-deaths {
		k.mu.Lock()
		for {
			var status syscall.WaitStatus
			pid, _ := syscall.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
			if pid <= 0 {
				break
			}
			for _, t := range k.trees {
				if t.pid == pid && !t.reaped && !status.Stopped() {
					t.reaped = true
					t.exited <- shellStatus(status)
				}
			}
		}
		k.mu.Unlock()
	}
}
