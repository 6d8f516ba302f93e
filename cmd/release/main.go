// Release packs built programs into a container image and a bill of materials. The Makefile runs it.
package main

import (
	"errors"
	"fmt"
	"os"
)

const usage = `usage:
  release image NAME:TAG OUT.tar PROGRAM...  the first program is the entry point
  release push IMAGE.tar
  release sbom VERSION OUT.json PROGRAM...    a CycloneDX bill of materials`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) >= 4 && args[0] == "image":
		return writeImage(args[1], args[2], args[3:])
	case len(args) == 2 && args[0] == "push":
		return pushImage(args[1])
	case len(args) >= 4 && args[0] == "sbom":
		return writeSBOM(args[1], args[2], args[3:])
	}
	return errors.New(usage)
}
