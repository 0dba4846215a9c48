// Burns CPU under a known chain of calls: shapes SHAPE MILLISECONDS.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var (
	sink    int
	callers [64]uintptr
	shapes  = map[string]func(){
		"plain": burn,
		// runtime.Callers does its work on the system stack.
		"systemstack": func() {
			for i := 0; i < 1000; i++ {
				runtime.Callers(0, callers[:])
			}
		},
		"vdso": func() {
			for i := 0; i < 10000; i++ {
				sink += time.Now().Second()
			}
		},
		"signal": func() {
			for i := 0; i < 1000; i++ {
				syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG)
			}
		},
		"preempt": func() {
			go runtime.GC()
			burn()
		},
	}
)

func mix(value int) int {
	for i := 0; i < 100000; i++ {
		value = value*31 + i // hot line
	}
	return value
}

//go:noinline
func burn() {
	sink = mix(sink) // inlined call
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func inner(shape func(), budget time.Duration) {
	for end := cpuTime() + budget; cpuTime() < end; {
		for i := 0; i < 10; i++ {
			shape()
		}
	}
}

//go:noinline
func middle(shape func(), budget time.Duration) { inner(shape, budget) }

//go:noinline
func outer(shape func(), budget time.Duration) { middle(shape, budget) }

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[2])
	outer(shapes[os.Args[1]], time.Duration(milliseconds)*time.Millisecond)
}
