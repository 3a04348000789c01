// Runs, or blocks, in C code without frame pointers, or in Go that such code has called.
package main

/*
#cgo CFLAGS: -O2 -g -fomit-frame-pointer
void c_outer(int mode);
*/
import "C"
import "os"

var sink uint64

//go:noinline
func leaf(value uint64) uint64 {
	for i := 0; i < 2000000; i++ {
		value = value*value + 1
	}
	return value
}

var modes = map[string]C.int{"compute": 0, "block": 1, "callback": 2, "nested": 3, "thread": 4}

//export goCallback
func goCallback(mode C.int) {
	if mode == modes["nested"] {
		C.c_outer(modes["compute"])
	} else {
		sink = leaf(sink)
	}
}

func main() {
	os.Stdout.WriteString("ready\n")
	for {
		C.c_outer(modes[os.Args[1]])
	}
}
