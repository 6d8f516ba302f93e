// Package testenv finds what tests need: the checkout, its binaries, outside tools and shared data.
// Whatever is missing fails the test; nothing is skipped.
package testenv

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// Path joins elements to the root of the checkout.
func Path(t testing.TB, elements ...string) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(append([]string{dir}, elements...)...)
		}
	}
	t.Fatal("the test does not run inside the checkout")
	return ""
}

// Tool finds a program on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is not on PATH: run the tests through make, which installs it", name)
	}
	return path
}

// Shared joins elements to the folder of outside data and cluster scripts that CHECKREIN_SHARED names.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	dir := os.Getenv("CHECKREIN_SHARED")
	if dir == "" {
		t.Fatal("set CHECKREIN_SHARED to the folder that holds data/ and cluster/")
	}
	return filepath.Join(append([]string{dir}, elements...)...)
}

// DependOn ties the test's cached result to folders of the checkout. Go notes what the test itself opens, and nothing
// of what a program that it runs reads, such as the compiler.
func DependOn(t testing.TB, folders ...string) {
	t.Helper()
	for _, folder := range folders {
		if err := filepath.WalkDir(Path(t, folder), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}
}

// Product lists what the binaries are built from.
var Product = []string{"api", "cmd", "config", "controllers", "rego", "webhook", "go.mod"}

var built sync.Map

// Binary brings bin/NAME up to date from cmd/NAME and returns its path.
func Binary(t testing.TB, name string) string {
	t.Helper()
	path := Path(t, "bin", name)
	if _, ok := built.Load(name); ok {
		return path
	}
	DependOn(t, Product...)
	// Test packages run side by side, and would otherwise replace the file under each other.
	lock, err := os.Open(Path(t, "cmd", name))
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", path, "./cmd/"+name)
	build.Dir = Path(t)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, output)
	}
	built.Store(name, true)
	return path
}
