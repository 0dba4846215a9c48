// Passes and returns errors and other interfaces of known types.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"syscall"
)

type point struct{ x, y int }

func (point) String() string { return "point" }

//go:noinline
func attempt(which int) (int, error) {
	switch which {
	case 1:
		return which, errors.New("plain")
	case 2:
		return which, fmt.Errorf("wrapped: %w", io.EOF)
	case 3:
		_, err := os.Open("/nonexistent")
		return which, err
	}
	return which, nil
}

var kept any

//go:noinline
func keep(value any) { kept = value }

//go:noinline
func name(value fmt.Stringer) string { return value.String() }

//go:noinline
func explain(number syscall.Errno) string { return number.Error() }

func main() {
	for i := range 4 {
		_, err := attempt(i)
		fmt.Printf("%T\n", err)
	}
	made := reflect.New(reflect.ArrayOf(77, reflect.TypeOf(point{}))).Elem().Interface()
	for _, value := range []any{nil, 7, "text", &point{}, map[string][]int{}, made} {
		fmt.Printf("%T\n", value)
		keep(value)
	}
	name(point{})
	explain(syscall.ENOENT)
}
