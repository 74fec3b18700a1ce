"""The page in headless Chromium, without a network."""

import shutil
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from groundflow.report.page import write_report
from tests.evaluated import at_random, configure, evaluate, write_benchmark

pytestmark = pytest.mark.slow

TEXTS = ["</script><b id=markup>save</b> & <!-- close", "{{ 1 + 1 }} ${1}", "打开", "设置"]
CUT_OFF = "[...document.querySelectorAll('nav, .panel, select, th, td')].filter((e) => e.scrollWidth > e.clientWidth)"
ODD_NAME = "<i id=markup>$x$"
EXPERIMENTS = {"strong": lambda n: n % 10 != 0, ODD_NAME: lambda n: n % 2 == 0}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH, and a font for Chinese")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Fails the test if the page has an error, or asks for anything but itself."""
    context, faults = browser.new_context(offline=True), []

    def open_page(folder, width=1280, fragment=""):
        page, address = context.new_page(), (folder / "report.html").as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address + fragment)
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")

    def blank(path, size, seed):
        Image.new("RGB", size, (0, 0, 200 + seed)).save(path)

    settings = write_benchmark(folder / "data", 30, 10, size=(1600, 900), instructions=TEXTS, draw=blank)
    write_report(evaluate(folder, settings, EXPERIMENTS), folder)
    return folder


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    grid = {"backbone": ["Qwen/Qwen3.5-0.8B", "Qwen/Qwen2.5-VL-3B-Instruct"], "lora_rank": [1, 2, 4, 8, 16]}
    config = configure(ablation={"sweep": grid | {"seed": [1, 2]}}, zoomed={"refine": "ablation", "zoom": True})
    runs = {name: at_random(0.6, name) for name in config["experiments"]}
    write_report(evaluate(folder, write_benchmark(folder / "data", 12, 6), runs, config=config), folder)
    return folder


def listed(page):
    while page.is_visible("#more"):
        page.click("#more")
    return {int(caption.split()[0][1:]) for caption in page.locator("#examples .caption").all_inner_texts()}


def only_card(page, number):
    page.fill("[name=search]", f"e{number} ·")
    return page.locator("#examples .card")


@pytest.mark.parametrize("width", [1280, 360])
def test_the_answer_is_on_the_first_screen_and_nothing_overflows(visit, report, width):
    page = visit(report, width)
    assert "strong leads on bench with 90.0%" in page.inner_text("h1")
    ranking = page.locator(".ranking").bounding_box()
    assert ranking["y"] + ranking["height"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_the_filters_choose_the_right_examples(visit, report):
    page = visit(report)
    assert listed(page) == set(range(30))
    page.select_option("[name=result]", "miss")
    assert listed(page) == {0, 10, 20}
    page.select_option("[name=experiment]", label=ODD_NAME)
    page.select_option("[name=category]", label="group: Dev")
    assert listed(page) == {3, 9, 15, 21, 27}
    page.select_option("[name=result]", "")
    page.select_option("[name=other]", label="strong")
    assert listed(page) == {0, 3, 9, 15, 21, 27}
    page.locator("#examples .card").first.click()
    assert page.locator("dialog[open] .outcome b").all_inner_texts() == list(EXPERIMENTS)


def test_the_filters_are_kept_in_the_address(visit, report):
    page = visit(report)
    page.select_option("[name=experiment]", label=ODD_NAME)
    page.select_option("[name=result]", "elsewhere")
    page.select_option("[name=category]", label="group: Dev")
    page.fill("[name=search]", "item 2")
    assert listed(page) == {21, 27}
    shared = visit(report, fragment="#" + page.url.partition("#")[2])
    assert listed(shared) == {21, 27}
    assert 0 <= shared.locator(".filters").bounding_box()["y"] < 400
    shared.click("nav >> text=Scores")
    assert listed(shared) == {21, 27}
    shared.evaluate("location.hash = 'gallery?experiment=gone&result=miss'")
    expect(shared.locator("#matches")).to_have_text("3 of 30 match.")


@pytest.mark.parametrize("width", [1280, 390])
def test_no_table_or_menu_of_a_large_sweep_is_cut_off(visit, sweep, width):
    page = visit(sweep, width)
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    page.wait_for_function(f"() => !{CUT_OFF}.length")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("table.stacked").count() > 0 or width == 1280
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_users_text_stays_text_and_chinese_renders(visit, report):
    page, pictures = visit(report), set()
    for number, text in enumerate(TEXTS):
        instruction = only_card(page, number).locator(".instruction")
        assert instruction.inner_text() == text
        assert page.locator("#markup").count() == 0
        pictures.add(instruction.screenshot())
    # Without a font, both Chinese words would be the same two empty boxes.
    assert len(pictures) == len(TEXTS)


def test_a_close_up_has_the_click_inside_the_mask_inside_the_box_on_the_screenshot(visit, report):
    close_up = Image.open(BytesIO(only_card(visit(report), 1).locator(".close-ups > div").screenshot())).convert("RGB")

    def bounds(is_colour):
        found = bytes(255 * is_colour(*pixel) for pixel in close_up.get_flattened_data())
        return Image.frombytes("L", close_up.size, found).getbbox()

    click = bounds(lambda r, g, b: r > 200 and g < 50)
    mask = bounds(lambda r, g, b: 100 < r < 150 and 60 < g < 100 and b < 140)
    box = bounds(lambda r, g, b: r < 40 and g > 160 and b < 100)
    screenshot = bounds(lambda r, g, b: r < 10 and g < 10 and b > 190)
    assert screenshot[0] < box[0] < mask[0] < click[0] < click[2] < mask[2] < box[2] < screenshot[2]
    assert box[1] < click[1] < click[3] < box[3]


def test_five_experiments_on_4000_examples_stay_under_25_mb_and_say_what_is_pictured(visit, tmp_path):
    settings = write_benchmark(tmp_path / "data", 4000, 300, size=(1920, 1080))
    experiments = {f"model {rank}": lambda n, rank=rank: hash((n, rank)) % (rank + 2) > 0 for rank in range(5)}
    write_report(evaluate(tmp_path, settings, experiments), tmp_path, workers=2)
    assert (tmp_path / "report.html").stat().st_size < 25_000_000
    page = visit(tmp_path)
    assert page.inner_text("#matches") == "4,000 of 4,000 match."
    assert "of 4,000 examples have a picture, and come first" in page.inner_text("#choice")
