"""Installs myoloop where ROS looks for it. The folders here are links into the repository."""

import tomllib
from pathlib import Path

from setuptools import find_packages, setup

NAME = "myoloop_bringup"
project = tomllib.loads((Path(__file__).resolve().parents[3] / "pyproject.toml").read_text())["project"]
entry_points = {"console_scripts": project["scripts"], **project["entry-points"]}


def shared(folder):
    return f"share/{NAME}/{folder}", sorted(str(path) for path in Path(folder).iterdir() if path.is_file())


setup(
    name=NAME,
    version=project["version"],
    description=project["description"],
    license=project["license"],
    packages=find_packages(include=["myoloop", "myoloop.*"]),
    package_data={"myoloop": ["share/*/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *map(shared, ["launch", "config", "urdf"]),
    ],
    entry_points={
        group: [f"{name} = {target}" for name, target in entries.items()] for group, entries in entry_points.items()
    },
)
