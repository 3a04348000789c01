// Goroutines whose stacks grow, and so move, under open calls. A return probe would be fatal.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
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

// Returns once all have arrived, so that all of the calls are open at one time.
//
//go:noinline
func meet(arrivals *sync.WaitGroup) {
	arrivals.Done()
	arrivals.Wait()
}

func crowd(size int) int {
	var arrivals sync.WaitGroup
	left := make(chan int, size)
	arrivals.Add(size)
	for i := 0; i < size; i++ {
		go func() { meet(&arrivals); left <- 1 }()
	}
	sum := 0
	for i := 0; i < size; i++ {
		sum += <-left
	}
	return sum
}

func main() {
	if len(os.Args) > 1 {
		fmt.Println("result", crowd(33000))
		return
	}
	depths := make(chan int)
	for i := 0; i < 3; i++ {
		go func() { depths <- descend(5000) }()
	}
	fmt.Println("result", <-depths+<-depths+<-depths)
}
