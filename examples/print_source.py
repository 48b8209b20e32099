"""DebuggedSourceFile keeps a program's source as it was when it ran, on whatever host.

Usage: python print_source.py DUMP_FOLDER FILE_NAME
"""

import sys

import tfmsg
from tfmsg import DebuggedSourceFile


def listing(source: DebuggedSourceFile) -> str:
    lines = (f"{number:4} {line}" for number, line in enumerate(source.lines, 1))
    return "\n".join([f"{source.host}:{source.file_path}", *lines])


def main(folder: str, name: str) -> None:
    sources = tfmsg.open_debug_dump(folder).source_files
    found = [source for source in sources if source.file_path.endswith(name)]
    if not found:
        sys.exit(f"The dump holds no file called {name}")
    print(*map(listing, found), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
