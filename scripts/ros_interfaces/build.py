"""Compile the interface packages in this folder into the running Python's environment.

The rclpy wheels have no nav2_msgs or tf2_msgs. These hold only the types that we use, with Jazzy's
names and fields. rosidl's generators are called directly, for C and Python alone: through ament
and CMake the build takes minutes, and needs a dozen more wheels.
"""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rosidl_generator_c
import rosidl_typesupport_c
import rosidl_typesupport_fastrtps_c
import rosidl_typesupport_introspection_c
from rosidl_adapter import convert_to_idl
from rosidl_generator_py import generate_py
from rosidl_generator_type_description import generate_type_hash

PREFIX = Path(sys.prefix)
TYPESUPPORTS = ["rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c"]
GENERATORS = {
    "rosidl_generator_type_description": generate_type_hash,
    "rosidl_generator_c": rosidl_generator_c.generate_c,
    TYPESUPPORTS[0]: rosidl_typesupport_fastrtps_c.generate_typesupport_fastrtps_c,
    TYPESUPPORTS[1]: rosidl_typesupport_introspection_c.generate_c,
    "rosidl_typesupport_c": lambda file: rosidl_typesupport_c.generate_c(file, TYPESUPPORTS),
    "rosidl_generator_py": lambda file: generate_py(file, ["rosidl_typesupport_c"]),
}
DEPENDENCIES = [
    "action_msgs", "builtin_interfaces", "geometry_msgs", "nav_msgs", "service_msgs", "std_msgs",
    "unique_identifier_msgs",
]  # fmt: skip


def generate(package: Path, out: Path) -> None:
    name, definitions = package.name, sorted(package.glob("*/*"))
    with contextlib.redirect_stdout(io.StringIO()):
        idls = [convert_to_idl(package, name, d.relative_to(package), out) for d in definitions]
    idls = [idl.relative_to(out) for idl in idls]
    arguments = {
        "package_name": name,
        "output_dir": str(out),
        "idl_tuples": [f"{out}:{idl}" for idl in idls],
        "ros_interface_files": list(map(str, definitions)),
        "type_description_tuples": [f"{idl}:{out / idl.with_suffix('.json')}" for idl in idls],
        "include_paths": [f"{other}:{PREFIX / 'share' / other}" for other in DEPENDENCIES],
        "target_dependencies": [],
    }
    (out / "msg").mkdir(exist_ok=True)
    for generator, run in GENERATORS.items():
        templates, file = PREFIX / "share" / generator / "resource", out / "arguments.json"
        file.write_text(json.dumps(arguments | {"template_dir": str(templates)}))
        run(str(file))
        for header in templates.glob("*.h.in"):
            text = header.read_text().replace("@PROJECT_NAME_UPPER@", name.upper())
            (out / "msg" / header.stem).write_text(text.replace("@PROJECT_NAME@", name))
        # Two generators write sources of one name.
        for source in [*out.glob("*/detail/*.c"), *out.glob("*/detail/*.cpp")]:
            source.rename(out / f"{generator}_{source.name}")


def compile_library(out: Path) -> Path:
    """One library holds the Python extension and every type support."""
    include = PREFIX / "include"
    folders = [out.parent, include, *include.iterdir(), sysconfig.get_path("include")]
    flags = ["-fPIC", "-w", *(f"-I{folder}" for folder in [*folders, np.get_include()])]

    def compile_source(source: Path) -> str:
        compiler = ["c++", "-std=c++17"] if source.suffix == ".cpp" else ["cc"]
        subprocess.run([*compiler, *flags, "-c", source, "-o", f"{source}.o"], check=True)
        return f"{source}.o"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_source, [*out.rglob("*.cpp"), *out.rglob("*.c")]))
    parts = ["rosidl_generator_c", "rosidl_generator_py", "rosidl_typesupport_c", *TYPESUPPORTS]
    needed = [f"{other}__{part}" for other in DEPENDENCIES for part in parts]
    needed += [*TYPESUPPORTS, "rosidl_typesupport_c", "rosidl_typesupport_fastrtps_cpp"]
    needed += ["rosidl_runtime_c", "rcutils", ":libfastcdr.so.2"]
    library = out / f"{out.name}_s__rosidl_typesupport_c.so"
    links = [f"-L{PREFIX / 'lib'}", "-Wl,--as-needed", *(f"-l{name}" for name in needed)]
    subprocess.run(["c++", "-shared", *objects, *links, "-o", library], check=True)
    return library


def install(out: Path, library: Path) -> None:
    target = Path(sysconfig.get_path("platlib")) / out.name
    shutil.rmtree(target, ignore_errors=True)
    (out / "__init__.py").touch()
    for file in [library, *out.rglob("*.py")]:
        (target / file.relative_to(out)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target / file.relative_to(out))
    for typesupport in TYPESUPPORTS:  # The middleware loads each by its own name.
        link = PREFIX / "lib" / f"lib{out.name}__{typesupport}.so"
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(target / library.name, link.parent))


def main() -> None:
    headers = Path(sysconfig.get_path("include")) / "Python.h"
    if not (shutil.which("cc") and shutil.which("c++") and headers.exists()):
        sys.exit("error: nav2_msgs needs a compiler: sudo apt-get install g++ python3-dev")
    for package in sorted(Path(__file__).resolve().parent.glob("*_msgs")):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / package.name
            generate(package, out)
            install(out, compile_library(out))


if __name__ == "__main__":
    main()
