"""The text of fsspec's URLs: the links of a chain, and what of them may be shown."""

import contextlib
import errno
import os
import re
from collections.abc import Iterator

from tfmsg._errors import Error

# A protocol, after any that fsspec chains before it. One letter would be a Windows drive.
_URL = r"(\w+::)*[A-Za-z][\w+.-]+://"
# Over HTTP even a name with no password can be a token. A port is no password.
_CREDENTIALS = r"(?i:(?<=http://)|(?<=https://))[^/?\s]*@|(?<=://)[^/:@\s]*:(?!\d+(?:/|$))[^@\s]*@"
# In other stores a question mark is a wildcard, unless parameters follow it.
_QUERY = r"(?i:(https?://[^?#\s]*)[?#]\S*)|\?[\w.-]+=\S*"


def is_url(path: str) -> bool:
    return "://" in path and re.match(_URL, path) is not None


def is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def split_chain(url: str) -> tuple[str, str, str]:
    """The first link's protocol and path, and the rest of the chain.

    `zip://a.pb::s3://b/c.zip` gives `zip`, `a.pb` and `s3://b/c.zip`. HTTP ends a chain, so its
    `::` belongs to an address or a query.
    """
    link, _, rest = (url, "", "") if is_http(url) else url.partition("::")
    protocol, _, path = link.partition("://")
    return protocol, path, rest


def redacted(text: str) -> str:
    """The text without the password and the query of any URL in it."""
    if "://" not in text:
        return text
    text = re.sub(_CREDENTIALS, "", text)
    if is_url(text) and (query := re.search(r"(?i:https?://[^?#]*)(?=[?#])", text)):
        return text[: query.end()]  # One URL, which may hold spaces.
    return re.sub(_QUERY, lambda found: found[1] or "", text)


@contextlib.contextmanager
def naming(url: str, name: str, *, is_output: bool = False) -> Iterator[None]:
    """Raise a store's failure, whatever its class, as an OSError that shows no secret."""
    try:
        yield
    except (ImportError, MemoryError, Error):
        raise
    except Exception as error:
        text, place = f"{type(error).__name__}: {error}", name
        if isinstance(error, OSError) and error.errno and error.filename:
            code, text, own = error.errno, str(error.strerror), redacted(str(error.filename))
            place = own if "://" in own or "TMPDIR" in own else name
        elif isinstance(error, FileNotFoundError):
            # For an output, only the store's words tell what is missing, such as the bucket.
            code, text = errno.ENOENT, text if is_output else os.strerror(errno.ENOENT)
        elif isinstance(error, TimeoutError):
            code, text = errno.ETIMEDOUT, "The store did not answer in time"
        else:
            code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
        # The cause would print the whole URL in the traceback.
        raise OSError(code, redacted(text.replace(url, name)), place) from None
