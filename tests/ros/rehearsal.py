"""The Dockerfile's steps without Docker: a folder plays the image, and loopback plays the hub."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import brotli

PYTHON = f"python{sysconfig.get_python_version()}"
# What apt has put in the base image. The second breaks httpx2.
SYSTEM_PACKAGES = ["numpy==1.26.4", "brotli==1.1.0", "setuptools<80"]
SYSTEM_PACKAGES += ["colcon-core", "colcon-ros", "colcon-python-setup-py", "colcon-bash"]
ROS_PACKAGES = ["ros-jazzy-rclpy[fastrtps]"]
ROS_PACKAGES += [f"ros-jazzy-{name}-msgs" for name in ("std", "sensor", "nav", "geometry")]
ROS_PACKAGES += ["ros-jazzy-visualization-msgs"]
_IMAGE_PATHS = re.compile(r"/opt/xiao-hei|/opt/ros|/home/docker|/usr/local/bin")
# How this machine reaches its package index.
_INHERITED = re.compile(r"PIP_|UV_|SSL_|REQUESTS_CA|(https?|no)_proxy", re.IGNORECASE)


def _install(prefix, packages):
    command = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", sys.executable]
    subprocess.run([*command, "--prefix", prefix, *packages], check=True)


class Image:
    """Its `python3` has the system's packages, and ROS's come from /opt/ros/jazzy/setup.bash."""

    def __init__(self, root):
        self.root, self.folder = root, root
        self.environment = {k: v for k, v in os.environ.items() if _INHERITED.match(k)}
        self.environment |= {
            "HOME": str(root / "home/docker"),
            "PATH": f"{root}/usr/bin:{os.defpath}",
            "PIP_NO_COMPILE": "0",  # sic: pip reads it as the value of `compile`
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "OMP_NUM_THREADS": "1",
        }
        for name in ("usr/bin", "usr/local/bin", "home/docker", f"usr/lib/{PYTHON}"):
            (root / name).mkdir(parents=True)
        self._add_python()
        self._add_ros()

    def _add_python(self):
        """A copy of the interpreter finds its library, and so its site-packages, beside itself."""
        python, library = self.root / "usr/bin/python3", self.root / f"usr/lib/{PYTHON}"
        shutil.copy(sys._base_executable, python)
        for path in Path(sysconfig.get_path("stdlib")).iterdir():
            if path.name != "site-packages":
                (library / path.name).symlink_to(path)
        _install(self.root / "usr", SYSTEM_PACKAGES)
        python.with_name("colcon").write_text(f'#!/bin/sh\nexec {python} -m colcon "$@"\n')

    def _add_ros(self):
        """Of the wheels' own dependencies none is kept, since a real ROS takes them from apt."""
        ros = self.root / "opt/ros/jazzy"
        modules = ros / f"lib/{PYTHON}/site-packages"
        _install(ros, ROS_PACKAGES)
        for pattern in ("numpy*", "*yaml", "pyyaml*", "lark*", "em.py", "setuptools*", "pkg_res*"):
            for path in modules.glob(pattern):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        libraries = ":".join(map(str, [ros / "lib", *modules.glob("ros_*.libs")]))
        (ros / "setup.bash").write_text(
            f"export AMENT_PREFIX_PATH={ros} PYTHONPATH={modules} LD_LIBRARY_PATH={libraries}\n"
            "export RMW_IMPLEMENTATION=rmw_fastrtps_cpp\n"  # there are no wheels of Cyclone's
        )

    def here(self, text):
        return _IMAGE_PATHS.sub(lambda path: f"{self.root}{path[0]}", text)

    def run(self, script, **environment):
        return subprocess.run(
            ["/bin/bash", "-c", self.here(script)],
            cwd=self.folder,
            env=self.environment | environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def build(self, context):
        """Every step as it is written, but for apt's and the change of user."""
        text = (context / "docker/Dockerfile").read_text().replace("\\\n", "")
        for step, rest in re.findall(r"(?m)^([A-Z]+) (.*)", text):
            if step == "ARG":
                self.environment.setdefault(*rest.split("=", 1))
            elif step == "WORKDIR":
                self.folder = Path(self.here(rest))
            elif step == "COPY":
                self._copy(context, *(word for word in rest.split() if word[:2] != "--"))
            elif step == "RUN" and "apt-get" not in rest:
                done = self.run(rest.replace("-o docker ", ""))
                assert done.returncode == 0, f"{rest}\n{done.stdout[-4000:]}"

    def _copy(self, context, *paths):
        *sources, place = paths
        target = self.folder / self.here(place)
        (target if place.endswith("/") else target.parent).mkdir(parents=True, exist_ok=True)
        for source in (context / source for source in sources):
            if source.is_dir():
                shutil.copytree(source, target, dirs_exist_ok=True)
            else:
                shutil.copy(source, target)


def write_wheel(folder, name, version, files=None):
    """A wheel that stands in for one of several gigabytes."""
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        for path, text in (files or {}).items():
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o100755 << 16
            wheel.writestr(member, text)
        wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in wheel.namelist()))


class _Hub(BaseHTTPRequestHandler):
    COMMIT = "c" * 40

    def do_GET(self):
        route = re.fullmatch(r"(/api/models)?/([^/]+/[^/?]+)([^?]*).*", self.path)
        files = self.server.models.get(route[2]) if route else None
        if files is None:
            return self._reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if not route[1]:
            if (data := files.get(route[3].split("/", 3)[-1])) is None:
                return self._reply(404, b"{}", {"X-Error-Code": "EntryNotFound"})
            return self._reply(200, data, {"ETag": f'"{hashlib.sha1(data).hexdigest()}"'})
        listing = {
            "id": route[2],
            "sha": self.COMMIT,
            "siblings": [{"rfilename": n} for n in files],
        }
        if route[3].startswith("/tree/"):
            listing = [
                {
                    "type": "file",
                    "path": name,
                    "size": len(data),
                    "oid": hashlib.sha1(data).hexdigest(),
                }
                for name, data in files.items()
                if route[3].count("/") == 2
            ]
        self._reply(200, json.dumps(listing).encode(), {})

    do_HEAD = do_GET

    def _reply(self, status, data, headers):
        if self.command == "GET" and "br" in self.headers.get("Accept-Encoding", ""):
            data, headers["Content-Encoding"] = brotli.compress(data, quality=1), "br"
            self.server.in_brotli.append(self.path)
        self.send_response(status)
        headers |= {"X-Repo-Commit": self.COMMIT, "Content-Length": str(len(data))}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def hub(models):
    """Serves `models[name][file]` as Hugging Face does, in brotli to a client that accepts that."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.models, server.in_brotli = models, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
