import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.install_scripts import install_scripts


class InstallScripts(install_scripts):
    """Some releases of setuptools leave `#!python` as the first line, which cannot be run."""

    def run(self):
        super().run()
        for script in map(Path, self.get_outputs()):
            body = script.read_text(encoding="utf-8").partition("\n")[2]
            script.write_text(f"#!{sys.executable}\n{body}", encoding="utf-8")


setup(
    name="dummy_vlm",
    version="0.1.0",
    packages=[],
    scripts=["scripts/dummyVLM"],
    cmdclass={"install_scripts": InstallScripts},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/dummy_vlm"]),
        ("share/dummy_vlm", ["package.xml"]),
        ("share/dummy_vlm/config", ["config/xiao_hei.env", "config/cyclonedds.xml"]),
        ("share/dummy_vlm/launch", ["launch/dummy_vlm.launch"]),
        ("share/dummy_vlm/rviz", ["rviz/xiao_hei.rviz"]),
    ],
)
