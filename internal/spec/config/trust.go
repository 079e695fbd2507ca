package config

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/tools/confine"
)

// Trust records a file's path and hash in the user's configuration folder, and
// returns what the file names that needs trust. With no path it takes the file
// that Load would find. Any change to the file withdraws the trust.
func Trust(path string) (granted []string, err error) {
	if granted, err = trust(path); err != nil {
		return nil, problem.New(problem.InvalidConfig, "%w", err)
	}
	return granted, nil
}

func trust(path string) ([]string, error) {
	var own Config
	if path == "" {
		if path = own.findIn("."); path == "" {
			return nil, problem.Errorf("there is no tranche.yaml in this folder; run `tranche trust` where the file is")
		}
	}
	f, err := readFile(path)
	if err != nil {
		return nil, err
	}
	here := filepath.Dir(f.path)
	if err := own.addOwn(here); err != nil {
		return nil, err
	}
	granted, err := f.powers(&own, here)
	if err != nil {
		return nil, err
	}
	record, content, err := f.trustRecord()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(record), 0o700)
	}
	if err == nil {
		err = os.WriteFile(record, content, 0o600)
	}
	if err != nil {
		return nil, problem.Errorf("cannot record the trust (%w); name the file with `--config` instead", err)
	}
	return granted, nil
}

// trustRecord gives the place and content of the file's record. Each file has
// its own, so that two commands at once cannot lose one.
func (f *file) trustRecord() (record string, content []byte, err error) {
	folder, err := userFolder()
	path := filepath.Join(confine.Real(filepath.Dir(f.path)), filepath.Base(f.path))
	record = filepath.Join(folder, "trusted", fmt.Sprintf("%x", sha256.Sum256([]byte(path))))
	return record, fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(f.data), path), err
}

// checkTrust refuses a file that was merely found and asks for more than that allows.
func (f *file) checkTrust(own *Config, here string) error {
	powers, err := f.powers(own, here)
	if err != nil || len(powers) == 0 {
		return err
	}
	state := "is not trusted"
	if record, content, err := f.trustRecord(); err == nil {
		recorded, err := os.ReadFile(record)
		if bytes.Equal(recorded, content) {
			return nil
		}
		if err == nil {
			state = "has changed since it was trusted"
		}
	}
	return problem.Errorf("%s in this folder %s, and it names:\n  %s\nRead it and, if you agree, run `tranche trust`",
		f.name, state, strings.Join(powers, "\n  "))
}
