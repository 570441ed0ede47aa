"""`toolseg label edit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.cli.label_options import SAM


def edit(
    recording: options.RecordingPath,
    count: Annotated[
        int, Option("--count", "-n", min=1, max=500, help="How many frames to suggest.")
    ] = 10,
    model: Annotated[
        Path | None, Option(help="The model that makes the drafts.", show_default="accurate")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="MODEL",
            help="The model file that the Train button writes.",
            show_default="NAME.safetensors",
        ),
    ] = None,
    sam: Annotated[
        str, Option(metavar="NAME", help="A SAM 2 model on the Hugging Face hub, or its folder.")
    ] = SAM,
    no_clicks: Annotated[bool, Option("--no-clicks", help="Do not load SAM 2.")] = False,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="The port on 127.0.0.1.", show_default="8642, if it is free"),
    ] = None,
    device: options.Device = "auto",
    frames: options.Frames = None,
    classes: options.Classes = None,
    image_topic: options.ImageTopic = None,
    labels: options.StoreFolder = None,
    side_by_side: options.OneEye = None,
) -> None:
    """Correct masks in a web page, and train a model on them."""
    from toolseg_ros.labelling.editor.server import listen, make_server
    from toolseg_ros.labelling.editor.session import Session, Settings
    from toolseg_ros.recordings import ReadOptions

    chosen = tuple(classes or ())
    reading = ReadOptions(image_topic, labels, None, side_by_side, classes=chosen, frames=frames)
    settings = Settings(recording, reading, count, model, None if no_clicks else sam, out, device)
    with listen(port) as listener:
        session = Session(settings)
        server, port, address = make_server(session, listener)
        print(f"Open this address in a browser:\n\n    {address}\n")
        print(f"From another computer, first run: ssh -L {port}:127.0.0.1:{port} USER@HOST")
        print(f"Each change is saved in {session.labelled.store.folder}. Ctrl-C stops.", flush=True)
        with session:
            server.run()
    print(session.labelled.summary())
