package config

import (
	"cmp"
	"path/filepath"
	"slices"
)

// DefaultStore is the store's folder unless another is named.
const DefaultStore = ".tranche"

// OutputsRoot is the folder that holds run folders.
func (c *Config) OutputsRoot() string { return absolute(cmp.Or(c.Outputs.Root, "run_outputs")) }

// Hidden lists tranche's own files, which models and folder datasets never see.
func (c *Config) Hidden(storeFolder string) []string {
	hidden := []string{absolute(DefaultStore), storeFolder, c.OutputsRoot()}
	if c.App.Workspace != nil {
		hidden = append(hidden, c.App.Workspace.CopyRoot)
	}
	return slices.DeleteFunc(append(hidden, c.Files...), func(path string) bool { return path == "" })
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
