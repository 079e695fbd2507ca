package workspace

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime, unlike the time of modification, cannot be set back.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
