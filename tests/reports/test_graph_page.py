"""The graph page, used with a mouse, a finger and keys in real Chromium."""

import contextlib
import os
import unicodedata
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from okfkit.base.settings.write import set_setting
from okfkit.reports.graph import write_graph
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from tests.support.browser import CHROMIUM, chromium, next_frame, wait_until_settled
from tests.support.vaults import make_vault, topic_text, write

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")

NOTES = {
    "topics/redis.md": topic_text("One Redis per region.", title="Redis layout", tags=["Infra/cache"], project="shop"),
    "topics/prices.md": topic_text(title="Price cache", depends=["[[redis]]"], tags=["shop"], project="shop"),
    "topics/checkout.md": topic_text("See [[价格 & 税]].", title="Checkout", depends=["[[prices]]"], status="draft"),
    "topics/价格 & 税.md": topic_text("价格含税。![[old]]", stale_after="2020-01-01"),
    "topics/old.md": topic_text("Fax it.", title="Old flow", status="deprecated", superseded_by="[[checkout]]"),
    "topics/redis (Conflicted copy desk 202701041000).md": topic_text("Two per region."),
    "Diary/monday.md": "---\nstatus: unread\n---\nRead about [[redis]].\n",
    "index.md": "* [Prices](topics/prices.md)\n",
}
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True}
SAMPLE_VAULT = Path(__file__).parents[2] / "sample_vault"
# Holds back the layout's messages after the first, until `release()`, so that a test can act while it is unsettled.
HOLD_LAYOUT = """
const { set } = Object.getOwnPropertyDescriptor(Worker.prototype, "onmessage");
Object.defineProperty(Worker.prototype, "onmessage", { set(handle) {
    let held = [];
    window.release = () => { held.slice(1).forEach(handle); held = null; };
    set.call(this, (message) => (!held || held.push(message) === 1) && handle(message));
} });
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def page_of(vault, out=None):
    with Cache(vault) as cache:
        cache.refresh()
        return Path(write_graph(cache, out).file).as_uri()


@pytest.fixture
def show(browser, tmp_path):
    """Opens the graph of notes or a vault, offline. The page must raise no error and ask for nothing but itself."""
    trouble = []

    def show(notes=NOTES, *, settled=True, **options):
        vault = make_vault(tmp_path / "vault", notes) if isinstance(notes, dict) else notes
        address = page_of(vault, str(tmp_path))
        options = {"offline": True, "reduced_motion": "reduce"} | options
        page = stack.enter_context(browser.new_context(**options)).new_page()
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda ask: ask.url.startswith((address, "blob:", "about:")) or trouble.append(ask.url))
        if not settled:
            page.add_init_script(HOLD_LAYOUT)
        page.goto(address)
        if settled:
            wait_until_settled(page)
        return page

    with contextlib.ExitStack() as stack:
        yield show
    assert trouble == []


def go_to(page, words):
    page.fill("#search", words)
    page.press("#search", "Enter")


def in_window(page, place, title):
    """Where a point of the stage is in the window. `place` is JavaScript that finds it for the `node` of this title."""
    next_frame(page)
    x, y = page.evaluate(f"title => (node => {place})(nodes.find(node => node.title === title))", title)
    stage = page.locator("#stage").bounding_box()
    return stage["x"] + x, stage["y"] + y


def circle_of(page, title):
    return in_window(page, "[node.left, node.top]", title)


def label_of(page, title):
    place = "labels.filter(box => box.node === node).map(box => [(box.left + box.right) / 2, box.top + 7])[0]"
    return in_window(page, place, title)


def lit(page):
    return set(page.evaluate("[...view.lit.nodes].filter(node => node.shown).map(node => node.title)"))


def results(page, words):
    page.fill("#search", words)
    return page.locator("#results .title").all_text_contents()


def pixels_of(page, canvas, colour):
    """How many pixels of a canvas have one of the page's named colours."""
    next_frame(page)
    return page.evaluate(
        """([id, name]) => {
            const canvas = document.getElementById(id);
            const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
            const wanted = [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            let count = 0;
            for (let at = 0; at < data.length; at += 4)
                count += data[at + 3] > 150 && wanted.every((value, part) => Math.abs(data[at + part] - value) < 4);
            return count;
        }""",
        [canvas, colour],
    )


# Filters and the address


def test_filters_narrow_the_graph_and_one_button_clears_them(show):
    page = show()
    expect(page.locator("#count")).to_have_text("Notes: 5 · Links: 5")
    expect(page.locator("#clear")).to_be_hidden()
    for control, label, count in [
        ("#scope", "All notes", "Notes: 6 · Links: 6"),
        ("#status", "draft", "Notes: 1 · Links: 0"),
        ("#status", "stale", "Notes: 1 · Links: 0"),
        ("#status", "in conflict", "Notes: 1 · Links: 0"),
        ("#tag", "#Infra/cache", "Notes: 1 · Links: 0"),
        ("#tag", "#Infra", "Notes: 1 · Links: 0"),
        ("#project", "shop", "Notes: 2 · Links: 1"),
        ("#project", "Global", "Notes: 3 · Links: 3"),
    ]:
        page.select_option(control, label=label)
        expect(page.locator("#count")).to_have_text(count)
        page.select_option(control, index=0)
    for clear in ("#clear", "#clear-empty"):
        page.select_option("#status", "draft")
        page.select_option("#project", "shop")
        expect(page.locator("#empty")).to_contain_text("No note passes these filters.")
        page.click(clear)
        expect(page.locator("#count")).to_have_text("Notes: 5 · Links: 5")
        expect(page.locator("#status")).to_have_value("")
    go_to(page, "price cache")
    page.click("#about >> text=#shop")
    expect(page.locator("#count")).to_have_text("Notes: 1 · Links: 0")


def test_back_and_reload_restore_the_filters_with_the_graph_and_the_panel(show):
    page = show()
    page.select_option("#status", "draft")
    go_to(page, "checkout")
    page.goto("about:blank")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator("#status")).to_have_value("draft")
        expect(page.locator("#count")).to_have_text("Notes: 1 · Links: 0")
        expect(page.locator("#title")).to_have_text("Checkout")
    page.click(".dependencies button")  # the filter hides it
    expect(page.locator("#title")).to_have_text("Price cache")
    expect(page.locator("#status")).to_have_value("")
    page.go_back()
    expect(page.locator("#title")).to_have_text("Checkout")
    expect(page.locator("#count")).to_have_text("Notes: 1 · Links: 0")


@pytest.mark.parametrize(("is_set_up", "first_step"), [(True, "okfkit save"), (False, "okfkit init")])
def test_an_empty_vault_says_what_to_do(show, tmp_path, is_set_up, first_step):
    (tmp_path / "vault").mkdir()
    page = show({} if is_set_up else open_vault(tmp_path / "vault"))
    expect(page.locator("#empty code").first).to_be_visible()
    expect(page.locator("#empty code").first).to_have_text(first_step)
    expect(page.locator("#clear-empty")).to_be_hidden()


@pytest.mark.parametrize(("is_set_up", "first_step"), [(True, "okfkit adopt FOLDER"), (False, "okfkit init")])
def test_notes_without_topics_are_drawn_with_a_hint(show, tmp_path, is_set_up, first_step):
    write(tmp_path, "vault/a.md", "Hello.")
    page = show({} if is_set_up else open_vault(tmp_path / "vault"))
    expect(page.locator("#count")).to_have_text("Notes: 1 · Links: 0")
    expect(page.locator("#hint code").first).to_be_visible()
    expect(page.locator("#hint code").first).to_have_text(first_step)
    expect(page.locator("#legend .dot:visible")).to_have_text(["other note", "selected"])


# Reading a note


def test_a_long_topic_can_be_read_and_searched_to_its_end(show):
    body = "\n\n".join(f"Paragraph {number} of the story." for number in range(400))
    page = show({"a.md": f"---\ntype: Topic\ntitle: Story\ndescription: A tale.\n---\n{body}\n\nThe walrus wins.\n"})
    go_to(page, "story")
    expect(page.locator(".text .description")).to_have_text("A tale.")
    page.click("text=Show the whole note")
    page.locator("text=The walrus wins.").last.click()
    go_to(page, "walrus")
    expect(page.locator(".text mark")).to_have_text("walrus")
    expect(page.locator(".text mark")).to_be_in_viewport()


def test_markdown_is_laid_out_and_not_shown_raw(show):
    text = (
        "[![CI](https://ci.test/badge.svg)](https://ci.test) See [[b|the **rule**]] and `x < 1`. %%Hidden%%\n\n"
        "## Plan\n\n1. One\n   - [x] Two\n\n| Name | Size |\n|---|--:|\n| A | 2 |\n\n> [!tip] Hint\n> Said.\n\n"
        "```py\nif a:\n    b()\n```\n\n```dataview\nLIST\n```"
    )
    page = show({"a.md": topic_text(text, title="Odd", author=["[[People/Ann]]"], paths=["**/*.py"])})
    page.mouse.move(*circle_of(page, "Odd"))
    expect(page.locator("#tip .summary")).to_have_text("See the rule and x < 1. One Two Said.")
    go_to(page, "odd")
    blocks = page.locator(".text > *").evaluate_all("all => all.map(block => [block.localName, block.innerText])")
    assert blocks == [
        *(["h4", "Conclusion"], ["p", "See the rule and x < 1."], ["h4", "Plan"], ["p", "One"], ["p", "Two"]),
        *(["div", "Name\tSize\nA\t2"], ["h4", "Hint"], ["p", "Said."], ["pre", "if a:\n    b()"]),
    ]
    expect(page.locator(".text code")).to_have_text("x < 1")
    assert [item.get_attribute("data-marker") for item in page.locator(".text .item").all()] == ["1.", "☑"]
    expect(page.locator("dl > *")).to_have_text(["author", "Ann", "Paths", "**/*.py"])


def test_note_text_stays_text(show):
    text = '</script><script>alert(1)</script><img src=x onerror="alert(2)"> $data $contents {notes}\u2028end'
    body = f"`{text}`\n\n{text}\n\n|`{text}`|\n|-|\n\n```\n{text}\n```\n\n[x](javascript:alert(3)) ![y](http://y.test/)"
    keys = {"title": "Odd " + text, "tags": [text], "project": text, "triggers": [text], "description": text}
    page = show({"a.md": topic_text(body, **keys)})
    page.mouse.move(*circle_of(page, "Odd " + text))
    expect(page.locator("#tip h2")).to_have_text("Odd " + text)
    assert results(page, "<script>alert(1) $data") == ["Odd " + text]
    page.press("#search", "Enter")
    for place in (".text p code", ".text th", ".text pre", "dd"):
        assert page.text_content(place) == text
    assert page.locator("img, main script, header script").count() == 0
    assert page.locator("a").count() == 1  # to Obsidian


def test_the_panel_lists_what_depends_on_a_note_and_leads_to_hidden_notes(show):
    page = show()
    page.mouse.move(*circle_of(page, "Redis layout"))
    expect(page.locator("#tip .summary")).to_have_text("One Redis per region.")
    expect(page.locator("#tip")).to_contain_text("in conflict")
    page.mouse.click(*circle_of(page, "Redis layout"))
    expect(page.locator(".dependents li")).to_have_text(["Price cache", "Checkoutthrough Price cache"])
    page.click(".linked_from button")
    expect(page.locator("#title")).to_have_text("monday")
    expect(page.locator("#count")).to_contain_text("Notes: 6")


def test_a_cycle_of_dependencies_ends(show):
    page = show({f"{name}.md": topic_text(title=name, depends=[f"[[{on}]]"]) for name, on in ("xy", "yz", "zx")})
    go_to(page, "x")
    expect(page.locator(".dependents li")).to_have_text(["z", "ythrough z"])


def test_a_deprecated_topic_names_its_successor(show):
    page = show(NOTES | {"fax.md": topic_text(title="Telex", status="deprecated", superseded_by="[[Gone]]")})
    go_to(page, "telex")
    expect(page.locator(".successor")).to_have_text("Superseded by Gone")
    go_to(page, "old flow")
    expect(page.locator(".successor")).to_have_text("Superseded by Checkout")
    page.click(".successor button")
    expect(page.locator("#title")).to_have_text("Checkout")


def test_the_obsidian_link_names_the_file_as_it_is_on_disk(show, tmp_path):
    paths = ["a b.md", "价格 & 税.md", unicodedata.normalize("NFD", "Café/résumé.md")]
    page = show({path: topic_text(title=f"Note {number}") for number, path in enumerate(paths)})
    for number, path in enumerate(paths):
        go_to(page, f"Note {number}")
        link = urlsplit(page.get_attribute("#details a", "href"))
        assert link[:2] == ("obsidian", "open")
        assert Path(parse_qs(link.query)["path"][0]) == Path(os.path.realpath(tmp_path), "vault", path)


# Searching


def test_search_covers_every_note_and_every_part_of_it(show):
    keys = {"description": "About herons.", "triggers": ["worker stuck"], "aliases": ["Queue"], "tags": ["ops"]}
    jobs = topic_text("Filler. " * 200 + "A naïve 緩存 (c++).", title="Jobs", **keys)
    page = show(NOTES | {"brief.md": topic_text("Filler.", title="Brief"), "jobs.md": jobs})
    for words in ("herons", "STUCK worker", "queue", "#ops", "naive", "缓存", "ｑｕｅｕｅ", "(c++)"):
        assert results(page, words) == ["Jobs"], words
    expect(page.locator("#results .snippet")).to_contain_text("A naïve 緩存 (c++).")
    assert results(page, "redis") == ["Redis layout", "monday"]
    expect(page.locator("#results small").last).to_have_text("hidden by the filters · Diary/monday")
    assert results(page, "filler") == ["Jobs", "Brief"]
    assert results(page, "unread") == ["monday"]
    assert results(page, "含稅") == ["价格 & 税"]
    assert results(page, "zebra") == []
    expect(page.locator("#matches")).to_have_text("No note matches.")


def test_all_results_are_counted_can_be_reached_and_are_told_apart(show):
    page = show({f"team{number:02}/plan.md": topic_text("See [[hub]].") for number in range(70)} | {"hub.md": "Hub."})
    page.fill("#search", "plan")
    expect(page.locator("#matches")).to_have_text("Matches: 70")
    for _ in range(12):
        page.keyboard.press("PageDown")
    expect(page.locator("#results [aria-selected] small")).to_have_text("team69/plan")
    expect(page.locator("#results [aria-selected]")).to_be_in_viewport()
    go_to(page, "hub")
    page.click("text=Show all")
    expect(page.locator(".linked_from small")).to_have_text([f"team{number:02}/plan" for number in range(70)])


def test_an_input_method_can_compose_on_the_chinese_page(show, tmp_path):
    set_setting(make_vault(tmp_path / "vault", NOTES).root, "language", "zh")
    page = show(open_vault(tmp_path / "vault"))
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")
    expect(page.locator("#search")).to_have_attribute("placeholder", "搜索笔记")
    page.fill("#search", "价格")
    typing = page.context.new_cdp_session(page)
    typing.send("Input.imeSetComposition", {"text": "han'shui", "selectionStart": 8, "selectionEnd": 8})
    for key in ("ArrowDown", "Enter", "Escape"):  # they choose among the input method's words
        typing.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229})
    expect(page.locator("#results [aria-selected] .title")).to_have_text("价格 & 税")
    expect(page.locator("#results")).to_be_visible()
    typing.send("Input.insertText", {"text": "含税"})
    expect(page.locator("#results mark")).to_have_text(["价格含税"])


# The graph


def test_the_lit_notes_are_those_of_the_open_panel(show):
    page = show()
    page.fill("#search", "fax")
    assert lit(page) == {"Old flow"}
    page.mouse.click(*circle_of(page, "Redis layout"))
    expect(page.locator("#title")).to_have_text("Redis layout")
    assert lit(page) == {"Redis layout", "Price cache", "Checkout"}
    page.mouse.move(*circle_of(page, "Old flow"))
    expect(page.locator("#tip h2")).to_have_text("Old flow")
    page.fill("#search", "含税")
    assert lit(page) == {"Redis layout", "Price cache", "Checkout"}


@pytest.mark.parametrize("zooms", [False, True])
def test_a_note_chosen_before_the_layout_settles_stays_where_it_is(show, zooms):
    page = show({f"n{number}.md": f"See [[n{number // 3}]]." for number in range(310)}, settled=False)
    page.wait_for_function("() => !Number.isNaN(nodes[0].x)")
    expect(page.locator("#settling")).to_be_visible()
    go_to(page, "n309")
    if zooms:
        page.click("#zoom-in")
    before = circle_of(page, "n309")
    page.evaluate("release()")
    wait_until_settled(page)
    expect(page.locator("#settling")).to_be_hidden()
    assert circle_of(page, "n309") == pytest.approx(before, abs=1)
    assert before[0] == pytest.approx(page.locator("#stage").bounding_box()["width"] / 2, abs=1)


@pytest.mark.parametrize(("scheme", "ground"), [("light", "rgb(250, 250, 248)"), ("dark", "rgb(22, 24, 29)")])
def test_each_mark_is_painted_in_either_theme_and_is_in_the_legend(show, scheme, ground):
    page = show(color_scheme=scheme)
    expect(page.locator("body")).to_have_css("background-color", ground)
    assert all(pixels_of(page, "nodes", name) for name in ("stable", "draft", "deprecated", "stale", "conflict"))
    assert all(pixels_of(page, "edges", kind) for kind in ("depends", "link", "embed", "property"))
    assert not pixels_of(page, "nodes", "chosen") and not pixels_of(page, "nodes", "dependent")
    go_to(page, "checkout")  # it has neighbours, but nothing depends on it
    assert pixels_of(page, "nodes", "chosen") > 50 and not pixels_of(page, "nodes", "dependent")
    go_to(page, "price cache")
    assert pixels_of(page, "nodes", "dependent") > 50
    for mark in ("chosen", "dependent", "arrow", "sizes"):
        expect(page.locator(f"#legend .{mark}")).to_be_visible()
    page.click("#theme")
    expect(page.locator("body")).not_to_have_css("background-color", ground)


@pytest.mark.parametrize("window", [{}, PHONE])
def test_labels_cover_no_arrowhead_and_no_other_label(show, window):
    page = show(open_vault(SAMPLE_VAULT), **window)
    boxes, corners = page.evaluate(
        """[labels.map(box => [box.left, box.top, box.right, box.bottom]),
            view.links.flatMap(link => arrowhead(link) ?? [])]"""
    )
    assert len(boxes) >= 20 and len(corners) >= 3 * 30
    for left, top, right, bottom in boxes:
        assert not any(left < x < right and top < y < bottom for x, y in corners)
        assert sum(box[0] < right and left < box[2] and box[1] < bottom and top < box[3] for box in boxes) == 1


def test_a_label_can_be_clicked_and_a_double_click_leaves_the_panel_open(show):
    page = show()
    for title in ("Redis layout", "Price cache", "Checkout", "Old flow"):
        page.mouse.move(*(place := label_of(page, title)))
        assert label_of(page, title) == place
        page.mouse.click(*place)
        expect(page.locator("#title")).to_have_text(title)
        page.keyboard.press("Escape")
        page.mouse.dblclick(*circle_of(page, title), delay=20)
        expect(page.locator("#title")).to_be_visible()
        expect(page.locator("#title")).to_have_text(title)
        page.mouse.click(300, 60)
        expect(page.locator("#details")).to_be_hidden()


def test_the_view_glides_to_a_note_that_is_out_of_sight_and_stays_for_one_that_is_not(show):
    page = show(reduced_motion="no-preference")
    for _ in range(15):
        page.press("#nodes", "ArrowLeft")
    go_to(page, "checkout")
    page.wait_for_function("() => Math.abs(view.selected.left - view.width / 2) < 0.001")
    page.press("#nodes", "ArrowUp")
    place = circle_of(page, "Price cache")
    page.mouse.click(*place)
    expect(page.locator("#title")).to_have_text("Price cache")
    assert circle_of(page, "Price cache") == place


def test_a_note_can_be_dragged_and_the_wheel_zooms(show):
    page = show({"alone.md": topic_text(title="Alone")})
    x, y = circle_of(page, "Alone")
    before = pixels_of(page, "nodes", "stable")
    page.mouse.move(x, y)
    page.mouse.wheel(0, -600)
    next_frame(page)
    assert pixels_of(page, "nodes", "stable") > 1.5 * before
    page.mouse.down()
    page.mouse.move(x + 150, y + 100, steps=3)
    assert circle_of(page, "Alone") == pytest.approx((x + 150, y + 100), abs=1)


def test_the_keyboard_reaches_everything_and_keeps_its_focus(show):
    page = show()
    press = page.keyboard.press
    for key in ("/", "ArrowDown"):  # with nothing typed, the list has the notes that are drawn
        press(key)
    titles = page.locator("#results .title").all_text_contents()
    assert len(titles) == 5
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        press(key)
    expect(page.locator("#title")).to_have_text(titles[1])
    expect(page.locator("#about")).to_be_focused()
    press("Tab")
    expect(page.locator("#about a")).to_be_focused()
    page.press("#about li button", "Enter")
    expect(page.locator("#title")).not_to_have_text(titles[1])
    expect(page.locator("#about")).to_be_focused()
    press("Escape")
    expect(page.locator("#details")).to_be_hidden()
    expect(page.locator("#search")).to_be_focused()
    page.keyboard.type("fax")
    press("Escape")
    expect(page.locator("#results")).to_be_hidden()
    expect(page.locator("#search")).to_have_value("fax")
    press("Escape")
    expect(page.locator("#search")).to_have_value("")
    x, y = circle_of(page, "Checkout")
    page.press("#nodes", "ArrowLeft")
    assert circle_of(page, "Checkout") == pytest.approx((x + 60, y))
    for key in ("+", "0"):
        press(key)
    assert circle_of(page, "Checkout") == pytest.approx((x, y), abs=1)


@pytest.mark.parametrize("first_width", [390, 1280])
def test_a_phone_shows_a_large_graph_and_a_panel_of_full_width(show, first_width):
    page = show(open_vault(SAMPLE_VAULT), viewport={"width": first_width, "height": 720}, has_touch=True)
    page.set_viewport_size(PHONE["viewport"])
    next_frame(page)
    wait_until_settled(page)
    across, down = page.evaluate("['left', 'top'].map(axis => d3.extent(view.nodes, node => node[axis]))")
    assert across[1] - across[0] > 220 and down[1] - down[0] > 400
    page.tap("#show-filters")
    expect(page.locator("#status")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.tap("#show-filters")
    x, y = circle_of(page, "Redis key layout")
    page.touchscreen.tap(x - 12, y)
    expect(page.locator("#title")).to_have_text("Redis key layout")
    panel = page.locator("#details").bounding_box()
    assert panel["width"] == 390 and 60 < circle_of(page, "Redis key layout")[1] < panel["y"]
    page.fill("#search", "job")
    expect(page.locator("#found")).to_be_in_viewport(ratio=1)
    page.tap("#results li")
    expect(page.locator("#title")).to_have_text("Background jobs")
