"""The page, in a real Chromium."""

import os
import select
import shlex
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from support.editor import (
    DRAFT,
    JAWS,
    PEG,
    SHAFT,
    SHAPE,
    painting,
    stored,
    train_briefly,
    wait_until,
)

from toolseg_ros.labelling.editor import training
from toolseg_ros.labelling.editor.painting import to_painting
from toolseg_ros.labelling.editor.server import listen, make_server
from toolseg_ros.labels import Origin
from toolseg_ros.models import ModelFile

pytestmark = pytest.mark.slow

playwright = pytest.importorskip("playwright.sync_api", reason="the `test` extra is not installed")
expect = playwright.expect
PATIENCE_MS = 60_000  # A busy machine can be slow, and a passing test does not wait.
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def open_tab(browser):
    """Open tabs of one browser profile. None may have an error, or reach another host."""
    faults = []
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda fault: faults.append(fault.error.stack))
    context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))

    def open_one(address):
        page = context.new_page()
        page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        expect(page.locator("#status strong")).to_be_visible()
        return page

    yield open_one
    context.close()
    assert not faults


@pytest.fixture
def serve(start):
    def serve_one(*given, **named):
        server, _, address = make_server(start(*given, **named), stack.enter_context(listen(0)))
        thread = threading.Thread(target=server.run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(server.task_dispatcher.shutdown)
        stack.callback(server.trigger.pull_trigger, server._map.clear)
        return address

    with ExitStack() as stack:
        yield serve_one


def on_frame(page, number, status=None):
    expect(page.locator("#number")).to_have_value(str(number))
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    if status:
        expect(page.locator("#status strong")).to_have_text(status)
    return page


def on_screen(page, x, y):
    box = page.locator("canvas.picture").bounding_box()
    return box["x"] + x * box["width"] / SHAPE[1], box["y"] + y * box["height"] / SHAPE[0]


def drag(page, start, end, button="left"):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down(button=button)
    page.mouse.move(*on_screen(page, *end))
    page.mouse.up(button=button)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def pixel(page, layer, x, y):
    """Read the colour that a canvas has over a pixel of the frame."""
    read = """(canvas, [x, y]) => {
      const { left, top, width } = canvas.getBoundingClientRect();
      const at = [x - left, y - top].map((each) => (each * canvas.width) / width);
      return [...canvas.getContext("2d").getImageData(...at, 1, 1).data];
    }"""
    return page.locator(layer).first.evaluate(read, list(on_screen(page, x, y)))


def saved(page, name="frame4", recording="pegs"):
    expect(page.locator("#saved")).to_have_text("All changes saved")
    label, found = stored(recording, name)
    return label and to_painting(found)


def test_a_draft_is_corrected_by_clicks_and_accepted_with_one_key(serve, open_tab):
    page = on_frame(open_tab(serve()), 4, "Draft")
    expect(page.locator("#hint")).to_contain_text("Click or drag a box")
    page.mouse.move(*on_screen(page, 70, 48))
    expect(page.locator("canvas.preview")).to_be_visible()
    assert pixel(page, "canvas.preview", 85, 48)[3] > 0 == pixel(page, "canvas.preview", 30, 48)[3]
    assert saved(page) is None

    press(page, "4")
    page.mouse.click(*on_screen(page, 30, 48))  # The shaft does not become jaws.
    expect(page.locator("#toast")).to_contain_text("changed nothing")
    page.mouse.click(*on_screen(page, 70, 48))
    on_frame(page, 4, "Clicked")
    page.mouse.click(*on_screen(page, 105, 80), button="right")
    whole = painting((SHAFT, 85), (JAWS, 255))
    wait_until(lambda: (saved(page) == whole).all())
    assert stored("pegs", "frame4")[0].origin is Origin.MODEL

    press(page, "Enter")
    on_frame(page, 1, "Draft")
    assert stored("pegs", "frame4")[0].origin is Origin.PERSON
    expect(page.locator("#tally")).to_have_text("1/3")
    press(page, "z")  # Undo goes back to the frame that it is about.
    on_frame(page, 4, "Clicked")
    press(page, "z z")
    on_frame(page, 4, "Draft")
    assert saved(page) is None
    press(page, "y")
    assert (saved(page) == np.maximum(whole, DRAFT)).all()


def test_without_sam_the_brush_lands_on_the_right_pixels_at_any_zoom(serve, open_tab):
    page = on_frame(open_tab(serve(sam=None)), 4, "Draft")
    expect(page.locator("[data-command=add]")).to_be_disabled()
    expect(page.locator("[data-command=brush]")).to_have_attribute("aria-pressed", "true")
    fitted = on_screen(page, 0, 0)
    press(page, "+")
    page.keyboard.down("Space")
    drag(page, (64, 48), (54, 40))
    page.keyboard.up("Space")
    assert on_screen(page, 0, 0) != fitted
    assert saved(page) is None

    page.locator("#size").fill("2")
    page.locator("#size").blur()
    drag(page, (50, 48), (80, 48))
    rows, columns = np.nonzero(saved(page) != DRAFT)  # The shaft stays a shaft.
    assert (set(rows), columns.min(), columns.max()) == ({46, 47, 48, 49}, 60, 81)

    press(page, "2 e l")
    drag(page, (50, 48), (80, 48))
    assert saved(page)[48, [45, 55, 70]].tolist() == [85, 0, 1]
    press(page, "f Delete")
    assert on_screen(page, 0, 0) == fitted
    assert not saved(page).any()


def test_the_view_changes_no_label_and_any_frame_can_be_reached(serve, open_tab):
    page = on_frame(open_tab(serve()), 4, "Draft")
    picture, mask = pixel(page, "canvas.picture", 30, 80), pixel(page, "canvas.mask", 30, 48)
    press(page, ". p")
    assert pixel(page, "canvas.picture", 30, 80)[1] > picture[1]
    assert pixel(page, "canvas.mask", 30, 48)[3] > mask[3]
    for keys, number in (("ArrowRight", 5), ("g 7 Enter", 7), ("Shift+ArrowLeft", 0)):
        press(page, keys)
        on_frame(page, number)
    page.locator("#list button").last.click()
    on_frame(page, 6)
    page.reload()
    on_frame(page, 6)
    assert not list(Path("pegs_labels").glob("*.png"))
    overflowing = "all => all.filter(e => e.scrollHeight > e.clientHeight).map(e => e.tagName)"
    assert page.locator("html, aside, header, footer").evaluate_all(overflowing) == []


def test_training_shows_progress_then_before_and_after_and_a_launch_line(
    serve, open_tab, monkeypatch
):
    monkeypatch.setattr(training, "_train", train_briefly)
    model = Path("it's <b>$(my) rig.safetensors").absolute()
    page = on_frame(open_tab(serve(out=model)), 4, "Draft")
    press(page, "Enter")
    press(on_frame(page, 1), "t")
    expect(page.locator("#train-labels")).to_contain_text("your one label")
    press(page, "Enter")
    expect(page.locator("#train-progress")).to_be_visible()
    expect(page.locator("#train-progress")).to_be_hidden(timeout=5 * PATIENCE_MS)
    assert page.locator("#train-error").text_content() == ""
    expect(page.locator("#headline")).to_contain_text("too few labels")
    expect(page.locator("#details")).to_contain_text("1 of your labels")
    assert shlex.split(page.locator("#launch").text_content())[-1] == f"model:={model}"
    assert ModelFile.read(model).spec.provenance["labels"] == 1

    pair = page.locator("#comparisons figure").first.locator("img")
    for picture in pair.all():
        expect(picture).to_have_js_property("naturalWidth", SHAPE[1])
    before, after = (picture.bounding_box() for picture in pair.all())
    assert (before["y"], before["x"] < after["x"]) == (after["y"], True)
    page.get_by_text("Train again").click()
    expect(page.locator("#train-out")).to_contain_text("rig_2.safetensors")


@contextmanager
def tunnel(port):
    """Forward another local port byte for byte, as `ssh -L` does."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
                other = {self.request: far, far: self.request}
                while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as forwarder:
        forwarder.daemon_threads = True
        threading.Thread(target=forwarder.serve_forever, args=(0.05,), daemon=True).start()
        yield forwarder.server_address[1]
        forwarder.shutdown()


def port_of(address):
    return int(address.split("/")[2].partition(":")[2])


def test_a_second_tab_through_a_tunnel_shares_the_work_and_names_stay_text(pegs, serve, open_tab):
    name = "<img src=x onerror=alert(1)> & $(co)"
    address = serve(pegs.rename(name), sam=None)
    with tunnel(port_of(address)) as port:
        far = address.replace(f"127.0.0.1:{port_of(address)}", f"localhost:{port}")
        first, second = (on_frame(open_tab(each), 4, "Draft") for each in (address, far))
        expect(first.locator("h1")).to_have_text(name)
        drag(first, (70, 48), (80, 48))
        drag(second, (100, 80), (110, 80), "right")
        for page in (first, second):
            wait_until(lambda page=page: pixel(page, "canvas.mask", 75, 48)[3])
            wait_until(lambda page=page: not pixel(page, "canvas.mask", 105, 80)[3])
        assert saved(second, recording=name)[[48, 80], [75, 105]].tolist() == [1, 0]
        assert saved(first, recording=name)[PEG].any()


@contextmanager
def command(*arguments):
    words = [sys.executable, "-m", "toolseg_ros", "label", "edit", *map(str, arguments)]
    # A test run that was started in the background ignores Ctrl-C, and so would its children.
    words = ["env", "--default-signal=INT", *words]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line.strip() for line in process.stdout if "http://" in line)
        finally:
            process.kill()


def test_a_killed_server_and_a_closed_tab_lose_nothing(pegs, open_tab):
    options = [pegs, "--no-clicks", "--model", "starter", "--count", 1, "--port"]
    with command(*options, 0) as (process, address):
        page = open_tab(address)
        expect(page.locator("#list [aria-current=true]")).to_be_visible()
        number = page.locator("#number").input_value()
        press(on_frame(page, number, "Draft"), "Delete 3")
        drag(page, (10, 80), (30, 80))
        assert saved(page, f"frame{number}")[80, 20] == 170
        process.send_signal(signal.SIGSTOP)  # So that the page cannot know yet.
        drag(page, (50, 80), (70, 80))
    expect(page.locator("#obstacle")).to_contain_text("not answering")
    expect(page.locator("#saved")).to_have_text("Not saved yet")
    page.close()
    assert to_painting(stored(pegs, f"frame{number}")[1])[80, 60] == 0

    with command(*options, port_of(address)) as (process, again):
        assert again != address
        assert saved(open_tab(again), f"frame{number}")[80, [20, 40, 60]].tolist() == [170, 0, 170]
        process.send_signal(signal.SIGINT)
        assert "1 by a person" in process.communicate(timeout=60)[0]
        assert process.wait() == 0
