// Writes the Go runtime's own profiles of itself to the directory given: cpu, heap and block.
package main

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"
)

var sink uint64
var kept [][]byte

func inlined(value uint64) uint64 {
	for i := 0; i < 20000; i++ {
		value = value*value + 1
	}
	return value
}

//go:noinline
func recurse(depth int) uint64 {
	if depth == 0 {
		return inlined(sink)
	}
	return recurse(depth-1) + inlined(sink)
}

//go:noinline
func allocate() {
	kept = append(kept, make([]byte, 8<<20))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(filepath.Join(os.Args[1], name))
	check(err)
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	check(pprof.StartCPUProfile(create("cpu")))
	for i := 0; i < 5000; i++ {
		sink += recurse(3)
	}
	pprof.StopCPUProfile()
	allocate()
	<-time.After(20 * time.Millisecond)
	runtime.GC()
	check(pprof.Lookup("heap").WriteTo(create("heap"), 0))
	check(pprof.Lookup("block").WriteTo(create("block"), 0))
}
