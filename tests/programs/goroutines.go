// Grows and moves the stacks of goroutines, and moves them between threads, inside probed calls.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

//go:noinline
func descend(depth int, label string) int {
	var ballast [200]int
	ballast[depth%200] = 1
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return descend(depth-1, label) + ballast[depth%200]
}

//go:noinline
func divide(scale float64, a, b int32) (quotient, remainder int32) {
	defer runtime.KeepAlive(a)
	return a / b * int32(scale), a % b
}

//go:noinline
func difference[Number int | uint](a, b Number) Number {
	return a - b
}

func main() {
	var group sync.WaitGroup
	totals := make([]int, 4)
	for i := range totals {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			totals[i] = descend(50, fmt.Sprint("worker ", i))
		}(i)
	}
	group.Wait()
	quotient, remainder := divide(1, int32(difference(28, 11)), 5)
	fmt.Println(totals, quotient, remainder)
}
