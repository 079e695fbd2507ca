"""Puts the tranche program into the wheel, and tags the wheel for its platform.

The program is built with Go, unless TRANCHE_WHEEL_PROGRAM names one that was built for GOOS and GOARCH.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VERSION = os.environ.get("TRANCHE_WHEEL_VERSION", "0.0.0.dev0")

# The program is static, so one Linux wheel serves glibc and musl.
PLATFORMS = {
    ("linux", "amd64"): "manylinux2014_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux2014_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
    ("windows", "arm64"): "win_arm64",
}


class ProgramHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("go"):
            raise RuntimeError("building tranche-llm needs Go on PATH; install Go, or install a wheel from a release")
        self.scratch = tempfile.TemporaryDirectory()
        system, architecture = self.go("env", "GOOS", "GOARCH").split()
        program = os.environ.get("TRANCHE_WHEEL_PROGRAM")
        if not program:
            program = os.path.join(self.scratch.name, "tranche")
            self.go("build", "-ldflags=-s -w", "-o", program, "./cmd/tranche")
        build_data["force_include"][os.path.abspath(program)] = "tranche_llm/bin/tranche" + (".exe" if system == "windows" else "")
        for licence in ("LICENSE", "build/THIRD_PARTY_LICENSES"):
            if (path := Path(self.root).parent / licence).exists():
                build_data["extra_metadata"][str(path)] = path.name
        build_data.update(pure_python=False, tag="py3-none-" + PLATFORMS[system, architecture])

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def go(self, *arguments: str) -> str:
        return subprocess.check_output(["go", *arguments], cwd=Path(self.root).parent, env={**os.environ, "CGO_ENABLED": "0"}, text=True)
