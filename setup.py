"""The build, for both colcon and pip."""

from pathlib import Path

from setuptools import find_packages, setup


def _shared(folder: str) -> tuple[str, list[str]]:
    files = sorted(str(path) for path in Path(folder).glob("*.*"))
    return f"share/toolseg/{folder}", files


setup(
    name="toolseg",
    version="0.3.0",
    description="Live instrument masks for the da Vinci Research Kit",
    license="Apache-2.0; the starter model is for non-commercial research only",
    python_requires=">=3.10",
    packages=find_packages(include=["toolseg_ros", "toolseg_ros.*"]),
    package_data={"": ["py.typed", "*.safetensors", "*.md", "*.yaml", "**/*.yaml", "templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/toolseg"]),
        ("share/toolseg", ["package.xml", "resource/path.dsv"]),
        _shared("config"),
        _shared("launch"),
    ],
    install_requires=[
        "accelerate>=1.10",
        "apsw>=3.45",
        "av>=15",
        "filelock>=3.13",
        "jinja2>=3.1",
        "lz4>=4.3",
        "mcap>=1.3",
        "natsort>=8",
        "numpy>=1.26",
        "onnx>=1.18",
        "onnxruntime>=1.22",
        "opencv-python-headless>=4.10",
        "pillow>=10.2",
        "platformdirs>=4.2",
        "pydantic>=2.10",
        "pyyaml>=6",
        "rich>=15",
        "rosbags>=0.11",
        "safetensors>=0.5",
        "scipy>=1.11",
        "tensorboard>=2.16",
        "timm>=1.0.20",
        "torch>=2.6",
        "typer>=0.29",
        "zstandard>=0.22",
    ],
    extras_require={
        "test": [
            "colcon-bash",
            "colcon-metadata",
            "colcon-package-selection",
            "colcon-ros",
            "hypothesis",
            "psutil",
            "pytest>=7,<9",
        ],
        "label": ["pycocotools>=2.0.8"],
        "sam": ["transformers>=5.27"],
        "bench": ["openvino>=2025", "segmentation-models-pytorch>=0.5"],
        "dev": ["import-linter>=2.5", "mypy", "pytest-xdist", "ruff", "types-PyYAML"],
    },
    entry_points={
        "console_scripts": [
            "toolseg = toolseg_ros.cli.main:main",
            "segment_node = toolseg_ros.node.main:main",
            "replay_player = toolseg_ros.node.replay_programs:replay_player",
            "replay_scorer = toolseg_ros.node.replay_programs:replay_scorer",
        ]
    },
    zip_safe=False,
)
