// Runs, or blocks, in the way that its argument names. The tests build it with each Go at hand.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var sink uint64
var kept []byte

func mix(value uint64) uint64 {
	return value*value + 1
}

//go:noinline
func leaf(value uint64) uint64 {
	for i := 0; i < 20000; i++ {
		value = mix(mix(mix(value)))
	}
	return value
}

func inlined() {
	sink = leaf(sink)
}

//go:noinline
func compute() {
	inlined()
}

//go:noinline
func clock() {
	for i := 0; i < 1000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

// Tracebacks are made on the system stack.
//
//go:noinline
func trace() {
	runtime.Stack(kept, false)
}

//go:noinline
func descend(depth int) byte {
	var frame [200]byte
	frame[depth] = 1
	if depth > 0 {
		frame[0] = descend(depth - 1)
	}
	return frame[sink%200]
}

// A new goroutine outgrows its stack several times.
//
//go:noinline
func grow() {
	done := make(chan byte)
	go func() { done <- descend(40) }()
	<-done
}

//go:noinline
func interrupt() {
	syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG)
}

//go:noinline
func block() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], kept)
}

func main() {
	work := map[string]func(){
		"compute": compute, "clock": clock, "trace": trace, "grow": grow,
		"interrupt": interrupt, "block": block,
	}[os.Args[1]]
	kept = make([]byte, 4096)
	os.Stdout.WriteString("ready\n")
	for {
		work()
	}
}
