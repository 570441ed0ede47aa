"""The build, for both colcon and pip."""

from pathlib import Path

from setuptools import find_packages, setup


def _shared(folder: str) -> tuple[str, list[str]]:
    files = sorted(str(path) for path in Path(folder).glob("*.*"))
    return f"share/toolseg/{folder}", files


setup(
    name="toolseg",
    version="0.4.0",
    description="Live instrument masks for the da Vinci Research Kit",
    license="Apache-2.0; the starter model is for non-commercial research only",
    python_requires=">=3.10",
    packages=find_packages(include=["toolseg_ros", "toolseg_ros.*"]),
    package_data={
        "": [
            "py.typed",
            "*.safetensors",
            "*.md",
            "*.yaml",
            "**/*.yaml",
            "templates/*",
            "page/*",
            "shipped/*.zip",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/toolseg"]),
        ("share/toolseg", ["package.xml", "resource/path.dsv"]),
        _shared("config"),
        _shared("launch"),
    ],
    # Each cap is the next release that may break the API. requirements/ has the exact versions.
    install_requires=[
        "accelerate>=1.10,<2",
        "apsw>=3.45,<4",
        "av>=15,<20",
        "filelock>=3.13,<5",
        "flask>=3.1,<4",
        "huggingface-hub>=1,<3",
        "jinja2>=3.1,<4",
        "lz4>=4.3,<5",
        "matplotlib>=3.8,<4",
        "mcap>=1.7,<2",
        "natsort>=8,<9",
        "numpy>=1.26,<3",
        "onnx>=1.18,<2",
        "onnxruntime>=1.22,<2",
        "onnxscript>=0.7.2,<1",
        "opencv-python-headless>=4.10,<6",
        "pillow>=10.2,<14",
        "platformdirs>=4.2,<5",
        "pydantic>=2.10,<3",
        "pyyaml>=6,<7",
        "rich>=15,<16",
        "rosbags>=0.11,<0.12",
        "safetensors>=0.5,<1",
        "scipy>=1.11,<2",
        "tensorboard>=2.18,<3",
        "timm>=1.1,<2",
        "torch>=2.8,<3",
        "typer>=0.29,<0.37",
        "waitress>=3.0.2,<4",
        "xstatic-leaflet>=1.9.3,<2",
        "zstandard>=0.22,<1",
    ],
    extras_require={
        "test": [
            "colcon-bash",
            "colcon-metadata",
            "colcon-package-selection",
            "colcon-ros",
            "hypothesis",
            "playwright",
            "psutil",
            "pytest>=7,<9",
        ],
        "label": ["pycocotools>=2.0.8,<3"],
        "sam": ["transformers>=5.20,<6"],
        "bench": ["openvino>=2025,<2027", "segmentation-models-pytorch>=0.5,<0.7"],
        "dev": [
            "import-linter>=2.5,<3",
            "mypy",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
            "types-waitress",
        ],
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
