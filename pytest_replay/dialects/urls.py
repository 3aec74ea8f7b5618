"""Model names that are part of a URL."""

import re
from urllib.parse import quote, unquote, urlsplit

DEPLOYMENT = re.compile(r"/deployments/(?P<model>[^/]+)")


def path_of(url: str) -> str:
    return urlsplit(url).path.rstrip("/")


def model_in(pattern: re.Pattern[str], url: str) -> str:
    """What the pattern's group `model` finds in the path, or the empty string."""
    found = pattern.search(path_of(url))
    return unquote(found["model"]) if found else ""


def with_model_in(pattern: re.Pattern[str], url: str, model: str, safe: str = "") -> str:
    """The URL with `model` in place of the pattern's group `model`, if the path has one."""
    parts = urlsplit(url)
    found = pattern.search(parts.path.rstrip("/"))
    if not found:
        return url
    start, end = found.span("model")
    return parts._replace(path=parts.path[:start] + quote(model, safe) + parts.path[end:]).geturl()
