"""Headless Chromium, on pages that may raise no error and reach no other host."""

from contextlib import contextmanager, suppress

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support import require_tool, wait_for

UNWANTED_FEATURES = [
    # Each new window would start renderers for these, which cost as much as the dashboard does.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"),
    # This list replaces Playwright's own, of which these matter here.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "HttpsUpgrades", "PaintHolding"),
    *("AimEnabled", "LensOverlay", "MediaRouter", "OptimizationHints", "PreconnectToSearch"),
    *("DestroyProfileOnBrowserClose", "NetworkTimeServiceQuerying"),
]
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking"),
    f"--disable-features={','.join(UNWANTED_FEATURES)}",
]
PATIENCE_MILLISECONDS = 40_000
MARKUP = '<img src=x onerror="document.title=1"><b id="made">bold</b>'
MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"
PHONE = {"width": 360, "height": 740}
# A test would otherwise spend most of its time waiting for the next poll.
QUICK_POLLS = """{
  const [wait, polls] = [setTimeout, [2000, 10000]];
  setTimeout = (run, time, ...rest) => wait(run, polls.includes(time) ? 400 : time, ...rest);
}"""


@contextmanager
def chromium():
    path = require_tool("chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser


@contextmanager
def dashboard(browser, url, key=None, quick_polls=True, **options):
    """A blank tab, in a browser that remembers `key`. `page.context.new_page()` opens another."""
    faults = []

    def logged(message):
        # The browser logs every refused request, and the page is meant to meet some.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    remembered = [{"name": "scrimmage-key", "value": key}] if key else []
    stored = {"origins": [{"origin": url, "localStorage": remembered}]} if key else None
    options |= {"base_url": url, "storage_state": stored, "reduced_motion": "reduce"}
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        if quick_polls:
            context.add_init_script(QUICK_POLLS)
        context.on("console", logged)
        context.on("weberror", lambda raised: faults.append(raised.error.stack))
        context.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        yield context.new_page()
    assert faults == []


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name)


def upload(page, label, name, text):
    with page.expect_file_chooser() as chooser:
        button(page, f"Upload {label}").click()
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})
    expect(button(page, f"Upload {label}")).to_have_text("Upload\N{HORIZONTAL ELLIPSIS}")


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def click_during_a_refresh(page, target, change):
    """The list of jobs arrives, with `change` in it, between the press and the release."""
    target.hover()
    held = []
    page.route("**/v1/jobs?*", lambda route: held.append(route))
    wait_for(lambda: page.evaluate("1") and held)  # routes are handled only during a call
    change()
    page.mouse.down()
    with page.expect_event("requestfinished", lambda request: request == held[0].request):
        held[0].continue_()
    page.evaluate("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    page.mouse.up()
    page.unroute("**/v1/jobs?*")


def becomes(read, expected):
    """Waits for what `expect` can't read. One reading could come before the page is redrawn."""
    readings = []

    def matches():
        readings.append(read())
        return readings[-1] == expected

    with suppress(AssertionError):  # the last reading says more than "timed out"
        wait_for(matches, PATIENCE_MILLISECONDS / 1000)
    assert readings[-1] == expected, f"{readings[-1]!r} isn't {expected!r}"


def cells(rows):
    """The text of a table's body, read in one piece so that no redraw comes between two rows."""
    read = "rows => rows.map(row => [...row.querySelectorAll('td')].map(cell => cell.innerText))"
    return [[" ".join(text.split()) for text in row] for row in rows.evaluate_all(read)]


def has_selected(page, text):
    becomes(lambda: page.evaluate("`${getSelection()}`.trim()"), text)


def shows_markup_as_text(page, *selectors):
    for selector in selectors:
        expect(page.locator(selector, has_text=MARKUP).first).to_be_visible()
    expect(page.locator("#made, body img:not(.brand img)")).to_have_count(0)


def fits_a_phone(page):
    """A wide table may scroll inside its card, but the page may not."""
    size = page.viewport_size
    page.set_viewport_size(PHONE)
    widths = "[innerWidth, Math.max(innerWidth, document.documentElement.scrollWidth)]"
    becomes(lambda: page.evaluate(widths), [PHONE["width"]] * 2)
    page.set_viewport_size(size)


def is_accessible(page):
    """axe finds no serious or critical fault, in either theme."""
    expect(page.locator(".loading")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    faults = []
    # The themes differ only in colour. To preload, axe would add styles that the policy refuses.
    for theme, rules in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html")).to_have_attribute("data-theme", theme)
        options = {"preload": False, "resultTypes": ["violations"], **rules}
        found = page.evaluate("async options => (await axe.run(options)).violations", options)
        faults += [
            f"{theme}, {rule['id']}: {node['html'][:200]} {node['failureSummary']}"
            for rule in found
            for node in rule["nodes"]
            if node["impact"] in ("serious", "critical")
        ]
    assert not faults, "\n".join([page.url, *faults])
