package main

// void c_burn(void);
// void c_calls_go(void);
import "C"

import (
	"os/signal"
	"syscall"
)

func init() {
	shapes["cgo"] = func() { C.c_burn() }
	// The runtime calls C's sigaction from assembly that takes more stack after its prologue.
	shapes["sigaction"] = func() {
		for i := 0; i < 1000; i++ {
			signal.Ignore(syscall.SIGUSR1)
		}
	}
	// A new goroutine has a small stack, which the callback then makes Go move.
	shapes["callback"] = func() {
		done := make(chan bool)
		go callC(done)
		<-done
	}
}

//go:noinline
func callC(done chan bool) {
	C.c_calls_go()
	done <- true
}

//go:noinline
func grow(index int) byte {
	var ballast [100000]byte
	ballast[index] = 1
	return ballast[sink&1]
}

// Takes the stack that was just given up, and writes over it.
//
//go:noinline
func scribble(depth int, done chan bool) {
	if depth > 0 {
		scribble(depth-1, done)
	} else {
		done <- true
	}
}

//export callback
func callback() {
	grow(sink & 1)
	done := make(chan bool)
	go scribble(40, done)
	<-done
	for i := 0; i < 50; i++ {
		burn()
	}
}
