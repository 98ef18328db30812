package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// ticksPerSecond is the unit of CPU time in /proc.
const ticksPerSecond = 100

const errNoProcess = unsupportedError("it needs --pid")

// process is the pid of the implementation. For ascendjob-apiserver it includes the embedded etcd.
type process int

func serverProcess(sandbox *harness.Cluster) (process, error) {
	text, err := os.ReadFile(filepath.Join(sandbox.Dir, "server.pid"))
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return process(pid), err
}

func (p process) path(file string) string { return fmt.Sprintf("/proc/%d/%s", p, file) }

// cpuSeconds is the user and system time of all threads.
func (p process) cpuSeconds() (float64, error) {
	stat, err := os.ReadFile(p.path("stat"))
	if err != nil {
		return 0, err
	}
	const userTime = 11 // Counted from after the binary's name, which may hold spaces.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system float64
	_, err = fmt.Sscan(strings.Join(fields[userTime:], " "), &user, &system)
	return (user + system) / ticksPerSecond, err
}

// residentBytes and peakBytes include the mapped pages of the binary and of etcd's database.
func (p process) residentBytes() (float64, error) { return p.memory("VmRSS") }
func (p process) peakBytes() (float64, error)     { return p.memory("VmHWM") }

func (p process) memory(field string) (float64, error) {
	status, err := os.ReadFile(p.path("status"))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), field+":")
	var kib float64
	if _, err := fmt.Sscan(value, &kib); err != nil {
		return 0, fmt.Errorf("reading %s of process %d: %w", field, p, err)
	}
	return kib * 1024, nil
}

// usage is what a piece of work cost a process.
type usage struct {
	cpuSeconds, bytesBefore, peakBytes float64
}

// usageOf runs work and measures it. If the process is unknown, the usage is zero.
func (p process) usageOf(work func() error) (used usage, err error) {
	if p == 0 {
		return used, work()
	}
	const resetPeak = "5"
	if err := os.WriteFile(p.path("clear_refs"), []byte(resetPeak), 0); err != nil {
		return used, err
	}
	if used.bytesBefore, err = p.residentBytes(); err != nil {
		return used, err
	}
	before, err := p.cpuSeconds()
	if err != nil {
		return used, err
	}
	if err := work(); err != nil {
		return used, err
	}
	after, err := p.cpuSeconds()
	if err != nil {
		return used, err
	}
	used.cpuSeconds = after - before
	used.peakBytes, err = p.peakBytes()
	return used, err
}
