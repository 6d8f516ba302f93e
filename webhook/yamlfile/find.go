package yamlfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var extensions = []string{".yaml", ".yml", ".json"}

// Find lists the files that paths name, each once. In a folder these are the .yaml, .yml and .json files at any
// depth, less hidden ones, where editors and ConfigMap volumes keep their copies.
func Find(paths ...string) ([]string, error) {
	var files []string
	seen := map[string]bool{}
	add := func(file string) {
		if absolute, _ := filepath.Abs(file); !seen[absolute] {
			seen[absolute], files = true, append(files, file)
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			add(path)
			continue
		}
		err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			switch hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), "."); {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case err == nil && !hidden && !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
				add(filepath.Join(path, name))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
