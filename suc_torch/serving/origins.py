"""Keeping other sites' pages out. A browser names the site of a page that makes a request."""

import ipaddress
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

REFUSAL = "pages of other sites are not served; to allow one, give suc serve origins=[...]"


def is_allowed(headers: Mapping[str, str], origins: Collection[str]) -> bool:
    """Any site can point its own name at this address, so a matching name would prove nothing."""
    origin = headers.get("origin")
    if origin is None or origin in (each.rstrip("/") for each in origins):
        return True
    try:
        site = urlsplit(origin)
        if site.hostname != "localhost":
            ipaddress.ip_address(site.hostname or "")
    except ValueError:
        return False
    return site.netloc == headers.get("host")
