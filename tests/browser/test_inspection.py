"""Each check finds its fault on a page that is made to have it."""

import pytest

from tests.browser.inspection import find_broken_links, find_page_faults

SVG_IMAGE = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>"


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("<mjx-container><mjx-merror>x^</mjx-merror></mjx-container>", "maths error"),
        (r'<span class="math">\(x\)</span>', "maths not set"),
        ("<p>Let $x$ be</p>", "raw markup"),
        ("<p>See {prf:ref} above</p>", "raw markup"),
        ('<span class="xref std std-ref">ch-99</span>', "unresolved reference"),
        ('<div class="output stderr"><pre>Careful</pre></div>', "warning in an output"),
        ('<img src="absent.png" alt="A plot">', "broken image"),
        ('<img src="plot.svg">', "no alt text"),
        ('<img src="plot.svg" alt="A plot" style="background: none">', "not in true colours"),
        ('<p style="width: 500px">Wider than a phone</p>', "sideways scroll"),
        ('<script src="absent.js"></script>', "missing file"),
        ("<script>undefined.name</script>", "script error"),
        ('<img src="OTHER_SITE/plot.svg" alt="A plot">', "outside request"),
        ('<p>From $5 to $10, <code>$x$</code></p><img src="plot.svg" alt="A plot">', None),
    ],
)
def test_a_fault_is_found(tab, serve, tmp_path, body, fault):
    body = body.replace("OTHER_SITE", serve(tmp_path))
    (tmp_path / "plot.svg").write_text(SVG_IMAGE)
    (tmp_path / "page.html").write_text(
        f"<!doctype html><style>img {{ background: white }}</style><article>{body}</article>"
    )
    faults = find_page_faults(tab, f"{serve(tmp_path)}/page.html")
    assert any(found.startswith(fault) for found in faults) if fault else not faults


def test_a_broken_link_is_found(tmp_path):
    urls = ["#", "b.html#here", "b.html#nowhere", "c.html", "https://example.org"]
    (tmp_path / "a.html").write_text("".join(f'<a href="{url}"></a>' for url in urls))
    (tmp_path / "b.html").write_text('<p id="here">')
    assert find_broken_links(tmp_path) == ["a.html: b.html#nowhere", "a.html: c.html"]
