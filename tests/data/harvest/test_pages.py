"""Folders and URLs, in a real Chromium."""

import re

import numpy as np
import pytest
from PIL import Image

from groundflow.data.screens.harvest import run
from groundflow.errors import UserError
from tests.data.helpers import load, run_source

pytestmark = pytest.mark.slow

PLAIN = "<button>Alpha</button> <button>Beta</button>"


def place(x, y, more=""):
    return f'style="position: absolute; left: {x}px; top: {y}px; width: 100px; height: 30px; {more}"'


def by_corner(screen):
    return {(round(box[0] * 800), round(box[1] * 600)): text.lower() for text, box in screen.items()}


def test_what_is_kept_named_and_dropped(harvest):
    rows = "".join(f"<tr><td>Invoice {n}<td><button {place(700, 30 * n - 350)}>Delete</button>" for n in (12, 13))
    page = f"""<body style="margin: 0; overflow: hidden">
      <button {place(10, 10)}><u>Z</u>ürich<span hidden>secret</span></button>
      <button {place(10, 50)} aria-labelledby=name><svg width=16 height=16></svg></button><p id=name hidden>Launch</p>
      <button {place(10, 90)}><i class="fa fa-print"></i></button>
      <label for=mail {place(10, 130)}>Mailbox</label><input id=mail {place(120, 130)}>
      <b {place(122, 135, "width: 20px; height: 20px; background: grey")}></b>
      <div {place(10, 170, "cursor: pointer")}><b>Quokka</b></div>
      <div id=host></div><script>
        host.attachShadow({{mode: "open"}}).innerHTML = `<button {place(10, 210)}>Wombat</button>`</script>
      <table style="margin: 10px 0 0 560px; border-spacing: 0; line-height: 28px">{rows}</table>

      <button {place(300, 10)}>Under</button><div {place(370, 10, "background: red")}></div>
      <button {place(300, 50)}>Veiled</button><div {place(300, 50, "background: red; pointer-events: none")}></div>
      <button {place(750, 300)}>Edge</button>
      <div {place(300, 90, "overflow: hidden")}><button {place(50, 0)}>Half</button></div>
      <button {place(300, 130, "overflow: hidden; white-space: nowrap")}>Far too many words to fit in here</button>
      <div><button {place(300, 400)}>Twin</button></div><div><button {place(300, 440)}>Twin</button></div>
      <button {place(300, 210)}></button><button {place(300, 250)} disabled>Off</button>
      <button {place(500, 300, "opacity: 0")}>Ghost</button>
      <button {place(500, 340, "visibility: hidden")}>Gone</button>
    """
    found = harvest({"a.html": page})
    texts = by_corner(found.screens[0])
    expected = {
        (10, 10): "zürich",
        (10, 50): "launch",
        (10, 90): "print",
        (120, 130): "mailbox",
        (10, 170): "quokka",
        (10, 210): "wombat",
        (700, 10): "delete.* invoice 12",
        (700, 40): "delete.* invoice 13",
    }
    assert set(texts) == set(expected)
    assert all(re.search(pattern, texts[corner]) for corner, pattern in expected.items()), texts
    assert "secret" not in texts[10, 10]
    dropped = {"covered": 2, "clipped": 3, "ambiguous": 2, "unnamed": 1, "disabled": 1, "moving": 0}
    assert found.report["dropped"] == dropped


def test_boxes_lie_on_their_pixels_at_any_size_scale_theme_and_scroll(harvest):
    # Themes leave a picture's grey as it is.
    paint = "<script>for (const c of document.querySelectorAll('canvas')) { const p = c.getContext('2d'); "
    paint += "p.fillStyle = '#808080'; p.fillRect(0, 0, 99, 99) }</script>"
    link = '<a href=x aria-label="Part {}" style="display: block; width: 60px; margin: 70px auto">{}</a>'
    links = "".join(link.format(n, "<canvas width=60 height=30 style='display: block'></canvas>") for n in range(30))
    sizes = [(800, 600), (1000, 500)]
    found = harvest({"a.html": links + paint}, count=12, viewports=sizes, scales=[1, 2])
    backgrounds = set()
    for screen, about in zip(found.screens, found.report["images"], strict=True):
        pixels = np.asarray(Image.open(found.folder / "images" / about["image"]).convert("L"), int)
        backgrounds.add(bool(pixels[0, 0] > 128))
        for box in screen.values():
            x0, y0, x1, y1 = np.rint(np.multiply(box, about["size"] * 2)).astype(int)
            assert (x1 - x0, y1 - y0) == pytest.approx((60 * about["scale"], 30 * about["scale"]), abs=2)
            assert abs(pixels[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1] - 128).max() < 4
    assert {tuple(about["size"]) for about in found.report["images"]} == set(sizes)
    assert {about["scale"] for about in found.report["images"]} == {1, 2}
    assert backgrounds == {True, False}
    assert len({re.search(r"\d+", text)[0] for screen in found.screens for text in screen}) > 10


def test_a_folders_pages_reach_nothing_but_their_own_files(harvest, server, tmp_path):
    (tmp_path / "outside.js").write_text("document.write('<button>Outside</button>')")
    url = server.url
    page = f"""<link rel=stylesheet href={url}/a.css><link rel=preconnect href={url}><link rel=prefetch href={url}/p>
      <img src={url}/a.png><iframe src={url}/frame></iframe><script src={url}/a.js></script>
      <script src="/..%2Foutside.js"></script><script src="/js/own file.js"></script><script>
        fetch("{url}/data"); navigator.sendBeacon("{url}/beacon"); new WebSocket("{url.replace("http", "ws")}");
        new Worker(URL.createObjectURL(new Blob([`fetch("{url}/worker")`])));
        const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{server.udp_port}"}}]}});
        peer.createDataChannel("a"); peer.setLocalDescription();
      </script>"""
    found = harvest({"sub/a #1.html": page, "js/own file.js": "document.write('<button>Inside</button>')"}, count=3)
    assert [["inside" in text.lower() for text in screen] for screen in found.screens] == [[True]] * 3
    assert server.contacts == []


def test_no_form_is_sent_and_no_link_is_followed(harvest, server):
    tricks = [
        "get.submit()",
        "post.submit()",
        "get.requestSubmit()",
        "framed.submit()",
        "link.click()",
        "window.open('/popup')",
        "location = '/moved'",
        "fetch('/posted', {method: 'POST', body: new FormData(post)})",
    ]
    body = """<form id=get action=/get></form><form id=post action=/post method=post></form>
      <iframe name=frame></iframe><form id=framed action=/framed target=frame></form><a id=link href=/link>Stay</a>"""
    server.pages = {f"/{n}": f"{body}<script>{trick}</script>" for n, trick in enumerate(tricks)}
    server.pages["/refresh"] = f'<meta http-equiv=refresh content="0; url=/refreshed">{body}'
    found = harvest([server.url + path for path in server.pages], count=len(server.pages))
    assert found.report["skipped"] == []
    assert set(server.requests) - {"GET /favicon.ico"} == {f"GET {path}" for path in server.pages}


def test_pages_that_hang_or_fail_are_skipped_and_reported(harvest, server):
    late = "<script>setTimeout(async () => document.body.innerHTML = await (await fetch('/part')).text(), 50)</script>"
    server.pages = {"/good": late, "/part": PLAIN, "/hangs": "<script>while (true);</script>", "/empty": "Only words"}
    urls = [server.url + path for path in ("/good", "/hangs", "/empty", "/missing")]
    found = harvest(urls, count=4, page_seconds=15)
    assert [about["page"] for about in found.report["images"]] == [urls[0]] * 4
    assert {each["page"]: each["reason"] for each in found.report["skipped"]} == {
        urls[1]: "no answer within 15 seconds",
        urls[2]: "nothing to click",
        urls[3]: "the server answered 404",
    }
    with pytest.raises(UserError, match=r"No page gives screens.*\n.*missing: the server answered 404"):
        harvest(urls[3:])


def test_a_stopped_run_resumes_to_the_same_bytes(harvest, monkeypatch):
    pages = {
        f"{n}.html": f"{PLAIN}<script>document.write(`<a href=x>Item ${{Math.random()}}</a>`)</script>" for n in "abcd"
    }
    whole = harvest(pages, count=8, workers=2)
    visit, visited = run.visit, []

    async def stopping(*arguments):
        visited.append(number := arguments[3])
        if visited.count(3) == 1 and number == 3:
            raise UserError("stopped")
        return await visit(*arguments)

    monkeypatch.setattr(run, "visit", stopping)
    with pytest.raises(UserError, match="stopped"):
        harvest(pages, "resumed", count=8)
    assert harvest(pages, "resumed", count=8).files() == whole.files()
    assert visited.count(0) == visited.count(1) == 1


def test_words_can_be_replaced(harvest):
    found = harvest({"a.html": "<button>Quokka</button>".encode("utf-16")}, count=8, replaced_words=0.5)
    assert {"quokka" in text.lower() for screen in found.screens for text in screen} == {True, False}


def test_widgets_are_a_clean_source_with_many_targets(harvest):
    settings = {"style": "widgets", "viewports": [(1024, 768)], "scales": [1, 1.25]}
    found = harvest(count=12, **settings)
    assert found.report["targets"] > 12 * 15 and found.report["dropped"]["unnamed"] == 0
    audit = load(run_source(found.folder, None, path=found.folder / "screens.json") / "audit.json")
    assert not any(finding["count"] for finding in audit["findings"].values())
    fewer = harvest(count=2, **settings)
    assert fewer.screens == found.screens[:2]
    assert all(content == found.files()[name] for name, content in fewer.files().items() if name.suffix == ".png")
