"""Writes headers with the bytes that they came in."""

from aiohttp.http import StreamWriter
from multidict import CIMultiDict


class ExactWriter(StreamWriter):
    """aiohttp drops the bytes of a header that are not UTF-8, such as a file name in Latin-1."""

    async def write_headers(self, status_line: str, headers: CIMultiDict[str]) -> None:
        await super().write_headers(status_line, headers)
        if not "".join(headers.values()).isascii():
            lines = (status_line, *(f"{name}: {value}" for name, value in headers.items()), "", "")
            self._headers_buf = "\r\n".join(lines).encode(errors="surrogateescape")
