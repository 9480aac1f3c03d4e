"""What pyproject.toml cannot say: the lab's exercises are those of examples/course."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class WithCourse(build_py):
    def run(self):
        super().run()
        for file in Path("examples").glob("course/*/*.py"):
            if file.stem != "solution" and not self.editable_mode:
                copy = Path(self.build_lib, "autograd_lite", "lab", *file.parts[1:])
                self.mkpath(str(copy.parent))
                self.copy_file(str(file), str(copy))


setup(cmdclass={"build_py": WithCourse})
