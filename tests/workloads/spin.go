// Runs in main > outer > inner and main > outer > framed > inner. inner has no frame.
package main

import "os"

var sink uint64

//go:noinline
func inner(value uint64) uint64 {
	for i := 0; i < 20000; i++ {
		value = value*value + 1
	}
	return value
}

//go:noinline
func framed(value uint64) uint64 {
	return inner(value) + 1
}

//go:noinline
func outer() {
	sink = inner(sink) + framed(sink)
}

func main() {
	os.Stdout.WriteString("ready\n")
	for {
		outer()
	}
}
