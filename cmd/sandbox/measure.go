package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// usage is the time and memory that a process used.
type usage struct {
	wall, cpu  time.Duration
	serversCPU time.Duration // this process's, meanwhile
	peakRSS    uint64        // 0 where there is no /proc
}

func (u usage) memory() string {
	if u.peakRSS == 0 {
		return "not measured"
	}
	return humanize.IBytes(u.peakRSS)
}

// measure runs a command to its end. It samples the kernel's high-water mark,
// since the one in rusage starts from the parent's, and this process is large.
func measure(command *exec.Cmd) (usage, error) {
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	start, cpuBefore := time.Now(), ownCPU()
	if err := command.Start(); err != nil {
		return usage{}, err
	}
	done := make(chan error)
	go func() { done <- command.Wait() }()
	var used usage
	for sample := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-sample:
			used.peakRSS = max(used.peakRSS, peakRSS(command.Process.Pid))
		case err := <-done:
			if err != nil {
				const tail = 4000
				return usage{}, fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, output.Bytes()[max(0, output.Len()-tail):])
			}
			used.wall, used.serversCPU = time.Since(start), ownCPU()-cpuBefore
			used.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
			return used, nil
		}
	}
}

func ownCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for a bad argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func peakRSS(pid int) uint64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // absent off Linux, and once the process ends
	_, field, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kibibytes uint64
	_, _ = fmt.Sscan(string(field), &kibibytes)
	return kibibytes * humanize.KiByte
}
