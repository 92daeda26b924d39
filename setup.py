"""Builds libclgen into the Python package. pyproject.toml has the rest."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

SOURCE = Path(__file__).resolve().parent
NEEDS = "gcc make automake libtool pkg-config ocl-icd-opencl-dev libjansson-dev libxxhash-dev"


class BuildLibrary(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        return f"{Path(*fullname.split('.'))}.so"

    def build_extension(self, ext: Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            # configure refuses a path with spaces.
            Path(folder, "source").symlink_to(SOURCE)
            flags = os.environ.get("CFLAGS", "-O2")
            try:
                if not (SOURCE / "configure").exists():
                    subprocess.run(["autoreconf", "--install"], cwd=SOURCE, check=True)
                subprocess.run(["source/configure", f"CFLAGS={flags}"], cwd=folder, check=True)
                subprocess.run(
                    ["make", f"-j{os.cpu_count() or 1}", "libclgen.la"], cwd=folder, check=True
                )
            except (OSError, subprocess.CalledProcessError) as error:
                raise CompileError(
                    f"cannot build libclgen: {error}\nOn Debian or Ubuntu it needs: {NEEDS}"
                ) from error
            shutil.copy(Path(folder, ".libs", "libclgen.so"), target)


class PlatformWheel(bdist_wheel):
    """The library is loaded through ctypes, so one wheel serves every version of Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[Extension("clgen.libclgen", [])],
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": PlatformWheel},
)
