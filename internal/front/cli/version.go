package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release's archives.
var release string

func version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, versionOf(cmp.Or(info, &debug.BuildInfo{})))
}

// versionOf is a build's module version or, for one from a working copy that has none, "dev" and its commit.
func versionOf(info *debug.BuildInfo) string {
	if tagged, found := strings.CutPrefix(info.Main.Version, "v"); found {
		return tagged
	}
	var commit, changes string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = fmt.Sprintf("-%.12s", setting.Value)
		case setting.Key == "vcs.modified" && setting.Value == "true":
			changes = "+dirty"
		}
	}
	return "dev" + commit + changes
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  needs(),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.print(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}, func() {
				a.out.Line("tranche %s (%s, %s)", version(), runtime.Version(), platform)
			})
		},
	}
}
