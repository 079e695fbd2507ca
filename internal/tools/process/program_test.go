package process

import (
	"runtime"
	"testing"
)

func TestABatchFileTakesNoCommandAsAnArgument(t *testing.T) {
	for _, argument := range []string{"a&calc", `a" b`, "%PATH%", "a|b", "a>b", "a\nb"} {
		for path, refused := range map[string]bool{"npx.cmd": true, "LINT.BAT": true, "lint.bat. ": true, "node.exe": false} {
			if err := checkBatchFile(path, []string{"-y", argument}); (err != nil) != refused {
				t.Errorf("%s with %q: %v", path, argument, err)
			}
		}
	}
	if err := checkBatchFile("npx.cmd", []string{"-y", "@scope/server", `C:\Program Files (x86)\a b`}); err != nil {
		t.Error(err)
	}
}

func TestTheShellIsFoundOffThePath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there it is found through git")
	}
	result, err := Run(t.Context(), Command{Args: []string{"sh", "-c", "echo found"}, Env: []string{"PATH=" + t.TempDir()}})
	if err != nil || result.Stdout != "found\n" {
		t.Errorf("got %q, %v", result.Stdout, err)
	}
}
