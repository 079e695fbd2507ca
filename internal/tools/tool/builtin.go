package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tranche/tranche/model"
)

// reach is what a tool can touch, which decides when it is approved.
type reach int

const (
	readsFiles reach = iota
	writesFiles
	savesOutputs
	usesMemory
	runsProgram
	callsServer
)

// local is a tool that tranche runs itself.
type local struct {
	Func
	reach reach
	// program is what a runsProgram tool runs, in words for people.
	program   string
	sandboxed bool
}

// FileTools names the tools that a prompt list gets when it has a workspace.
func FileTools() []string {
	return []string{"read_file", "dir_glob", "grep", "file_metadata", "git_status", "write_file", "edit_file", "save_output"}
}

func builtins(noSandbox bool) map[string]local {
	const (
		path    = `"path":{"type":"string","description":"Path relative to the workspace"}`
		content = `"content":{"type":"string"}`
		key     = `"key":{"type":"string"}`
	)
	all := map[string]local{}
	add := func(name string, reach reach, writes bool, run runner, description, required string, properties ...string) {
		names, _ := json.Marshal(append([]string{}, strings.Fields(required)...))
		parameters := fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":%s,"additionalProperties":false}`,
			strings.Join(properties, ","), names)
		all[name] = local{Func: Func{model.Tool{Name: name, Description: description, Parameters: parameters}, writes, run}, reach: reach}
	}
	add("read_file", readsFiles, false, decoded(readFile),
		"Read a text file. A long file comes in pages, each saying how to get the next.", "path", path,
		`"offset":{"type":"integer","minimum":0,"description":"First line to read, counted from 1"}`,
		`"limit":{"type":"integer","minimum":0,"description":"Most lines to read"}`,
		`"skip_bytes":{"type":"integer","minimum":0,"description":"Bytes of the first line to skip, for very long lines"}`)
	add("dir_glob", readsFiles, false, decoded(dirGlob),
		"List the files and folders that match a pattern. Folders end with a slash.", "pattern",
		`"pattern":{"type":"string","description":"Such as * or src/**/*.go"}`)
	add("grep", readsFiles, false, decoded(grep),
		"Search text files, giving path:line:text for each matching line.", "pattern",
		`"pattern":{"type":"string","description":"RE2 regular expression; start with (?i) to ignore case"}`,
		`"path":{"type":"string","description":"File or folder to search; the whole workspace by default"}`)
	add("file_metadata", readsFiles, false, decoded(fileMetadata),
		"Get the type, size, permissions and time of last change of a file or folder.", "path", path)
	add("git_status", readsFiles, false, gitStatus, "List the changed files that are not committed: A for added, M for modified, D for deleted.", "")
	add("write_file", writesFiles, true, decoded(writeFile),
		"Create or replace a file, and any folders it needs.", "path content", path, content)
	add("edit_file", writesFiles, true, decoded(editFile),
		"Replace one piece of text in a file.", "path old new", path,
		`"old":{"type":"string","description":"Exact text that occurs once in the file"}`, `"new":{"type":"string"}`)
	add("save_output", savesOutputs, true, decoded(saveOutput),
		"Save a file among this task's results, apart from the workspace.", "path content",
		`"path":{"type":"string","description":"Relative path, such as report.md"}`, content)
	add("remember", usesMemory, true, decoded(remember), "Store a value under a key.", "key value", key, `"value":{"type":"string"}`)
	add("recall", usesMemory, false, decoded(recall), "Get the value stored under a key.", "key", key)
	add("shell", runsProgram, true, decoded(shell(!noSandbox)),
		"Run a command with sh in the workspace, and get its output. Each call is a new shell, whose background jobs end with it.",
		"command", `"command":{"type":"string"}`)
	sh := all["shell"]
	sh.program, sh.sandboxed = "any command", !noSandbox
	all["shell"] = sh
	return all
}

func gitStatus(ctx context.Context, env *Env, _ json.RawMessage) (string, error) {
	if env.Status == nil {
		return "", errors.New("the workspace is not a git checkout")
	}
	status, err := env.Status(ctx)
	if err == nil && status == "" {
		status = "No changes."
	}
	return status, err
}
