"""The checks that every test of a page relies on can fail."""

import pytest


@pytest.mark.parametrize(
    "markup, complaint",
    [
        ("<script>undefinedFunction()</script>", "undefinedFunction"),
        ("<script>console.error('bad figure')</script>", "bad figure"),
        ("<link rel=stylesheet href=other.css>", "a request for .*other.css"),
    ],
)
def test_a_page_that_errs_or_needs_another_file_fails(browser, scratch, markup, complaint):
    (scratch / "other.css").write_text("p {}")
    (scratch / "page.html").write_text(f"<!doctype html>{markup}")
    with pytest.raises(AssertionError, match=complaint):
        browser.open(scratch / "page.html")


def test_input_is_real_and_the_scheme_is_chosen(browser, scratch):
    (scratch / "page.html").write_text(
        "<!doctype html><p style='height: 3000px'></p><input onclick='value = event.isTrusted'>"
    )
    browser.open(scratch / "page.html", dark=True, width=400).click("input")
    browser.press("!")
    assert browser.focused.get_property("value") == "true!"
    assert browser.script("return matchMedia('(prefers-color-scheme: dark)').matches")
    assert browser.script("return innerWidth") == 400
