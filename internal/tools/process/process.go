// Package process runs programs so that none outlives its caller, optionally
// in a sandbox.
package process

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	defaultMaxOutput = 1 << 20
	// stopGrace lets a program that was asked to stop remove its lock files.
	stopGrace = 300 * time.Millisecond
	// drainGrace bounds the wait for a daemon that got away with the pipes.
	drainGrace = 2 * time.Second
)

// Command is a program to run.
type Command struct {
	Args []string
	Dir  string
	// Env is the whole environment.
	Env   []string
	Stdin []byte
	// Sandbox is nil for none.
	Sandbox *Sandbox
	// MaxOutput bounds Result.Stdout and Result.Combined, each; 0 means 1 MiB.
	MaxOutput int
	// MergeStderr sends both streams down standard output, in their exact order.
	MergeStderr bool
}

// Result is what a program did.
type Result struct {
	// ExitCode is 128 plus the signal's number for a program that a signal ended.
	ExitCode int
	// Stdout is the start of standard output; StdoutCut says that there was more.
	Stdout    string
	StdoutCut bool
	// Combined is both streams as valid UTF-8, with a note in place of a long middle.
	Combined string
}

// Run runs the command to its end. The error is for failing to start or for ctx
// ending, in which case the Result holds the output so far.
func Run(ctx context.Context, c Command) (Result, error) {
	if c.MaxOutput <= 0 {
		c.MaxOutput = defaultMaxOutput
	}
	stdout, combined := &head{limit: c.MaxOutput}, NewExcerpt(c.MaxOutput)
	code, err := Stream(ctx, c, bytes.NewReader(c.Stdin), io.MultiWriter(stdout, combined), combined)
	return Result{ExitCode: code, Stdout: stdout.String(), StdoutCut: stdout.cut, Combined: combined.String()}, err
}

// Stream is Run for a caller that handles the streams itself; it ignores Stdin
// and MaxOutput. The program's children end with it, with ctx, and with this
// process. It has no terminal, so Ctrl-C does not reach it.
func Stream(ctx context.Context, c Command, stdin io.Reader, stdout, stderr io.Writer) (exitCode int, err error) {
	if err := ctx.Err(); err != nil {
		return -1, err
	}
	cmd, err := command(c)
	if err != nil {
		return -1, err
	}
	if c.Sandbox != nil {
		cleanUp, err := c.Sandbox.enclose(cmd)
		if err != nil {
			return -1, err
		}
		defer cleanUp()
	}
	if c.MergeStderr {
		stderr = nil
	}
	return supervise(ctx, cmd, stdin, stdout, stderr)
}

func supervise(ctx context.Context, cmd *exec.Cmd, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	var out outputs
	defer out.drain()
	var err error
	if cmd.Stdout, err = out.pipe(stdout); err != nil {
		return -1, err
	}
	if cmd.Stderr = cmd.Stdout; stderr != nil {
		if cmd.Stderr, err = out.pipe(stderr); err != nil {
			return -1, err
		}
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return -1, err
	}
	family, err := startFamily(cmd)
	if err != nil {
		return -1, fmt.Errorf("cannot start %s: %w", cmd.Args[0], err)
	}
	defer family.kill()
	go func() {
		_, _ = io.Copy(input, stdin) // A program need not read its input.
		input.Close()
	}()

	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		if cmd.ProcessState == nil {
			return -1, err
		}
		return exitCode(cmd.ProcessState), nil
	case <-ctx.Done():
	}
	family.askToStop()
	select {
	case <-exited:
	case <-time.After(stopGrace):
	}
	return -1, ctx.Err()
}

// outputs are the pipes of one program. With those of os/exec, the program's
// end could not be told from the end of the children that share them.
type outputs struct {
	readers, writers []*os.File
	copying          sync.WaitGroup
}

func (o *outputs) pipe(to io.Writer) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.readers, o.writers = append(o.readers, reader), append(o.writers, writer)
	o.copying.Go(func() {
		_, _ = io.Copy(to, reader) // If to fails, the program sees a closed pipe.
		reader.Close()
	})
	return writer, nil
}

func (o *outputs) drain() {
	closeAll(o.writers)
	timer := time.AfterFunc(drainGrace, func() { closeAll(o.readers) })
	defer timer.Stop()
	o.copying.Wait()
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
