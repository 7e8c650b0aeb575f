"""Opens the files that users name."""

import click

_MOST_MIB = 16


def label_of(path: str) -> str:
    return "standard input" if path == "-" else path


def read_file(path: str) -> bytes:
    """`-` is standard input."""
    try:
        with click.open_file(path, "rb") as file:
            content: bytes = file.read(_MOST_MIB * 2**20 + 1)
    except OSError as error:
        raise click.ClickException(f"{path}: {error.strerror}") from None
    if len(content) > _MOST_MIB * 2**20:
        raise click.ClickException(f"{label_of(path)}: larger than the limit of {_MOST_MIB} MiB")
    return content
