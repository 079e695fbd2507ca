// Typecheck finds what would not compile for other systems, in a fraction of the time that building for them takes.
//
//	go run ./internal/dev/typecheck darwin/arm64 windows/amd64
package main

import (
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	for _, target := range os.Args[1:] {
		system, processor, _ := strings.Cut(target, "/")
		env := append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0")
		// With NeedDeps, every package is read from source, and none is compiled.
		loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes | packages.NeedImports | packages.NeedDeps, Env: env}, "./...")
		if err != nil {
			log.Fatalf("%s: %v", target, err)
		}
		if packages.PrintErrors(loaded) > 0 {
			log.Fatalf("this would not compile for %s", target)
		}
	}
}
