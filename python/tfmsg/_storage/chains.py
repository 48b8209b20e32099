"""Resolves a URL link by link, as fsspec chains them: caches, then archives, then a store."""

from collections.abc import Mapping
from typing import Any

from tfmsg._extras import need
from tfmsg._storage import caches
from tfmsg._storage.archives import Archive, Member
from tfmsg._storage.http import Http
from tfmsg._storage.local import Local
from tfmsg._storage.location import Location, as_text
from tfmsg._storage.remote import Remote
from tfmsg._storage.stores import Stored
from tfmsg._storage.urls import is_http, is_url, split_chain


def locate_url(url: str, options: Mapping[str, Any], archives: dict[str, Any]) -> Location:
    if not is_url(url):
        return Local(url)
    fsspec = need("fsspec", "remote")
    protocol, path, rest = split_chain(url)
    if is_http(url):
        return Http(protocol, path, options)
    if protocol in ("file", "local") and not rest:
        return Local(fsspec.core.strip_protocol(url), as_text(url))
    if not rest or protocol not in (*caches.PROTOCOLS, "zip", "tar"):
        return Stored(protocol, path, rest, options, (f"{protocol}:",))
    # Options go by protocol, and any others to the first link.
    protocols = set(fsspec.available_protocols()) | set(fsspec.registry)
    further = {key: value for key, value in options.items() if key in protocols}
    own = {key: value for key, value in options.items() if key not in protocols}
    own = {**further.pop(protocol, {}), **own}
    if protocol in caches.PROTOCOLS:
        original = locate_url(rest, further, archives)
        if isinstance(original, Remote):
            return original.behind(caches.Cache(protocol, own))
        return original
    if (key := f"{protocol}::{rest}") not in archives:
        archives[key] = Archive(protocol, locate_url(rest, further, archives), own)
    return Member(archives[key], path)
