"""The check of the README's links, and the notices for vendored files."""

from mkdocs.config import load_config

from scripts.root_links import broken_links
from tests.support import ROOT


def test_a_link_to_no_file_or_no_heading_is_found(tmp_path):
    (tmp_path / "guide.md").write_text("## Users' `own_code`\n\n```sh\n# comment\n```\n")
    page = tmp_path / "README.md"
    page.write_text(
        "# Top\n\n[a](guide.md#users-own_code) [b](#top) [c](https://example.com/gone) `[d](gone)`"
        "\n\n| Links |\n|---|\n| [e](guide.md#comment) ![f](gone.png) [g](#bottom) |\n"
    )
    assert list(broken_links(page, load_config(str(ROOT / "mkdocs.yml")))) == [
        "The link guide.md#comment leads to no heading.",
        "The link gone.png leads to no file.",
        "The link #bottom leads to no heading.",
    ]


def test_each_vendored_library_has_its_licence_and_a_notice():
    notice = (ROOT / "NOTICE").read_text()
    libraries = list(ROOT.glob("services/*/*/static/vendor/*"))
    assert libraries
    for library in libraries:
        assert (library / "LICENSE").is_file()
        assert f"\n{library.name}/ " in notice
