"""`python -m toolseg_ros`, which is also how `torchrun -m` starts training."""

from toolseg_ros.cli.main import main

if __name__ == "__main__":
    main()
