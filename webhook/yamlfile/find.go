package yamlfile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var extensions = []string{".yaml", ".yml", ".json"}

// Find lists the files that paths name, each once. In a folder these are the .yaml, .yml and .json files at any
// depth and through links, less hidden ones, where editors and ConfigMap volumes keep their copies.
func Find(paths ...string) ([]string, error) {
	var files []string
	seen := map[string]bool{}
	var walk func(path string, named bool) error
	walk = func(path string, named bool) error {
		wanted := named || slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
		info, err := os.Stat(path)
		if isDir := err == nil && info.IsDir(); !isDir && !wanted {
			return nil
		} else if err != nil {
			return err
		}
		target, _ := filepath.EvalSymlinks(path) // it fails on a pipe, which is named only once anyway
		if target, _ = filepath.Abs(cmp.Or(target, path)); seen[target] {
			return nil
		}
		if seen[target] = true; !info.IsDir() {
			files = append(files, path)
			return nil
		}
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err == nil && !strings.HasPrefix(entry.Name(), ".") {
				err = walk(filepath.Join(path, entry.Name()), false)
			}
		}
		return err
	}
	for _, path := range paths {
		if err := walk(path, true); err != nil {
			return nil, err
		}
	}
	return files, nil
}
