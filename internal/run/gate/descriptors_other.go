//go:build !unix

package gate

func openFileLimit() int { return 0 }
