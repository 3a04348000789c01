// Uses cgo through the standard library alone, so Go links it without the system's linker.
package main

import (
	"os"
	"os/user"
)

func main() {
	os.Stdout.WriteString("ready\n")
	for {
		user.Lookup("daemon")
	}
}
