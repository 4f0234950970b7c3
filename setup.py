"""Adds one step to every build, editable or not: compiling the CPU's kernels. All else is in pyproject.toml."""

import subprocess
import sys
import sysconfig

from setuptools import Command, setup
from setuptools.command.build import build


class BuildKernels(Command):
    """It writes into the package, from where a wheel takes the files as package data."""

    def initialize_options(self):
        pass

    def finalize_options(self):
        pass

    def run(self):
        subprocess.run([sys.executable, "build_kernels.py"], check=True)


class Build(build):
    sub_commands = (("build_kernels", None), *build.sub_commands)


setup(
    cmdclass={"build": Build, "build_kernels": BuildKernels},
    options={"bdist_wheel": {"plat_name": sysconfig.get_platform()}},  # The object files suit any Python.
)
