package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes has a console act on escape sequences, which it otherwise prints. It says whether it does.
func enableEscapes(file *os.File) bool {
	var mode uint32
	console := windows.Handle(file.Fd())
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
