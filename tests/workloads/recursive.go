// Goroutines whose stacks grow, and so move, under open calls. A return probe would be fatal.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func descend(depth int) int {
	if depth == 1 {
		runtime.GC()
		return 1
	}
	if depth%100 == 0 {
		runtime.Gosched()
	}
	return descend(depth-1) + 1
}

func main() {
	depths := make(chan int)
	for i := 0; i < 3; i++ {
		go func() { depths <- descend(5000) }()
	}
	fmt.Println("result", <-depths+<-depths+<-depths)
}
