package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// input is a file that a command reads, with its name for errors.
type input struct {
	io.ReadCloser
	name string
}

// openInput opens a file, or standard input for "-".
func openInput(cmd *cobra.Command, path string) (input, error) {
	if path == "-" {
		return input{io.NopCloser(cmd.InOrStdin()), "standard input"}, nil
	}
	file, err := os.Open(path)
	return input{file, path}, err
}

// readInput decodes the whole of an input, and puts its name before an error.
func readInput[T any](cmd *cobra.Command, path string, decode func(io.Reader) ([]T, error)) ([]T, error) {
	file, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	items, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.name, err)
	}
	return items, nil
}

// atMostOneInput catches `-f *.yaml`, after which the shell leaves policy files where the input should be.
func atMostOneInput(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		if extension := filepath.Ext(arg); cmd.Flags().Changed("filename") && (extension == ".yaml" || extension == ".yml") {
			return fmt.Errorf("%s needs a -f of its own: put one before each policy file, or name their folder", arg)
		}
	}
	return cobra.MaximumNArgs(1)(cmd, args)
}
