"""A MkDocs hook that checks the links of the pages outside docs/, which MkDocs never reads."""

import logging
import re
from collections.abc import Iterator
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown import markdown
from mkdocs.config.defaults import MkDocsConfig

log = logging.getLogger("mkdocs.hooks.root_links")


def on_post_build(config: MkDocsConfig) -> None:
    for page in sorted(Path(config.config_file_path).parent.glob("*.md")):
        for problem in broken_links(page, config):
            log.warning("%s: %s", page.name, problem)


def broken_links(page: Path, config: MkDocsConfig) -> Iterator[str]:
    for link in attributes(page, "href|src", config):
        url = urlsplit(link)
        if url.scheme or url.netloc:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        has_headings = url.fragment and target.suffix == ".md"
        if not target.exists():
            yield f"The link {link} leads to no file."
        elif has_headings and unquote(url.fragment) not in attributes(target, "id", config):
            yield f"The link {link} leads to no heading."


def attributes(page: Path, names: str, config: MkDocsConfig) -> list[str]:
    """The values of these attributes in the page's HTML."""
    html = markdown(
        page.read_text(encoding="utf-8"),
        extensions=config.markdown_extensions,
        extension_configs=config.mdx_configs,
    )
    return [unescape(value) for value in re.findall(rf'<[^<>]* (?:{names})="([^"]*)"', html)]
