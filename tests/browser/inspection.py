"""Detection of rendering faults and broken links in a built site."""

from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

VIEWPORTS = {"desktop": {"width": 1400, "height": 900}, "phone": {"width": 360, "height": 740}}
FIND_FAULTS_SCRIPT = Path(__file__).with_name("faults.js").read_text(encoding="utf-8")
WAIT_FOR_RENDER_SCRIPT = (
    "async () => { await window.MathJax?.startup?.promise; await document.fonts.ready }"
)


def open_page(tab, url, viewport):
    tab.set_viewport_size(VIEWPORTS[viewport])
    tab.goto(url)
    tab.evaluate(WAIT_FOR_RENDER_SCRIPT)


def find_page_faults(tab, url):
    """Return the errors while `url` loads, and its rendering faults in each viewport."""
    faults, site_host = set(), urlsplit(url).netloc

    def check_request(request):
        if request.url.startswith("http") and urlsplit(request.url).netloc != site_host:
            faults.add(f"outside request: {request.url}")

    def check_response(response):
        if response.status >= 400 and not response.url.endswith("/favicon.ico"):
            faults.add(f"missing file: {response.url}")

    tab.on("request", check_request)
    tab.on("response", check_response)
    tab.on("pageerror", lambda error: faults.add(f"script error: {error.message}"))
    open_page(tab, url, "desktop")
    tab.evaluate("document.querySelectorAll('article details').forEach(fold => fold.open = true)")
    for size in VIEWPORTS.values():
        tab.set_viewport_size(size)
        faults.update(tab.evaluate(FIND_FAULTS_SCRIPT))
    return sorted(faults)


class LinkParser(HTMLParser):
    """Collects the URLs that a page links to, and its anchors."""

    def __init__(self, page):
        super().__init__()
        self.urls, self.anchors = set(), {""}
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.anchors.add(attributes.get("id"))
        self.urls.update(filter(None, map(attributes.get, ["href", "src"])))


def find_broken_links(site):
    """Return the internal links of `site` whose file or anchor does not exist."""
    # _static holds the theme's templates, which are not pages.
    pages = {
        page.resolve(): LinkParser(page)
        for page in site.rglob("*.html")
        if "_static" not in page.parts
    }
    broken = []
    for page, links in pages.items():
        for url in links.urls:
            scheme, host, path, _, fragment = urlsplit(url)
            if scheme or host:
                continue
            target = (page.parent / unquote(path)).resolve() if path else page
            is_anchor_missing = target in pages and unquote(fragment) not in pages[target].anchors
            if (
                is_anchor_missing
                or not target.is_file()
                or not target.is_relative_to(site.resolve())
            ):
                broken.append(f"{page.relative_to(site.resolve()).as_posix()}: {url}")
    return sorted(broken)
