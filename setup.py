"""Build recipe for both colcon (ament_python) and pip."""

from glob import glob
from xml.etree import ElementTree

from setuptools import find_packages, setup

PACKAGE = "mb_dynamics"
# The MJCF reader refuses each feature that it cannot represent, so it must know them all.
MUJOCO = "mujoco>=3.17,<5"
manifest = ElementTree.parse("package.xml")

setup(
    name=PACKAGE,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    py_modules=["pytest_mb_dynamics"],
    package_data={
        PACKAGE: [
            "py.typed",
            "robots/*.xacro",
            "compiler/emit/*.[ch]",
            "report/page/*",
            "ros/fastdds.xml",
            "ros2_control/template/*.*",
            "ros2_control/template/*/*.*",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", glob("launch/*.launch.py")),
        (f"share/{PACKAGE}/config", glob("config/*")),
        # `ros2 run` looks here. Moving the console scripts instead would take them off PATH.
        (f"lib/{PACKAGE}", glob("scripts/*_node")),
    ],
    # Not entry points, since these must handle a Ctrl-C that comes while the package is imported.
    scripts=glob("scripts/*_node"),
    entry_points={
        "console_scripts": ["mb-dynamics = mb_dynamics.cli.main:main"],
        "pytest11": ["pytest_mb_dynamics = pytest_mb_dynamics"],
    },
    install_requires=[
        "chardet>=7.8",
        "lxml>=4.8",
        "matplotlib>=3.5",
        # `core/jit.py` uses its internals. CI tests both ends of this range.
        "numba>=0.60,<0.69",
        "numpy>=1.22",
        "orjson>=3.6",
        "pillow>=9.1",
        "pyyaml>=5.4",
        "rich>=11",
        "rosbags>=0.11",
        "scipy>=1.8",
        "trimesh>=4",
        "urdf-parser-py>=0.0.4",
        "xacro>=1.13",
    ],
    extras_require={
        "ros": ["ros-rclpy[fastrtps]", "ros-common-interfaces"],
        "mjcf": [MUJOCO],
        "test": ["hypothesis", MUJOCO, "pin", "playwright", "pytest", "pytest-xdist>=3.8"],
        "lint": ["lxml-stubs", "mypy", "ruff", "types-PyYAML"],
        "bench": ["cmeel-eigen", "mujoco", "pin", "ruckig", "toppra"],
    },
    zip_safe=False,
)
