"""Estimates a text's tokens without a tokenizer, from the kinds of character in it.

A flat four characters a token would be up to five times too low for digits or Chinese.
"""

import string

# Eighths of a token for each byte of UTF-8. Later rows override earlier ones.
_EIGHTHS = (
    (range(256), 8),  # Digits, punctuation and line ends.
    (b" ", 0),  # It is part of the next word's token.
    (string.ascii_lowercase.encode(), 2),
    (string.ascii_uppercase.encode(), 6),
    (b"\t\r", 2),
    (range(0x80, 0xC0), 3),  # A character's later bytes. Its first byte adds the rest.
    (range(0xC0, 0xC9), 8),  # An accent also splits the word around it.
    (range(0xC9, 0xE0), 3),  # Greek, Cyrillic, Hebrew, Arabic.
    (range(0xE0, 0xF0), 5),  # Chinese, Japanese, Korean, Indian scripts, Thai.
    (range(0xF0, 0x100), 8),  # Emoji.
)
# Each weight as that many set bits, so that a text is summed by one call into C.
_BITS = {byte: 2**eighths - 1 for kind, eighths in _EIGHTHS for byte in kind}
_TABLE = bytes(_BITS[byte] for byte in range(256))

# A long text is judged by at least this many evenly spaced characters, which is good to about 3%.
_LEAST_SAMPLE = 1000
# Primes, so that a stride does not fall in step with the columns of a table.
_STRIDES = (6421, 1597, 397, 197, 97, 47, 23, 11)


def estimate_tokens(text: str) -> float:
    stride = 1
    if len(text) >= _STRIDES[-1] * _LEAST_SAMPLE:
        stride = next(stride for stride in _STRIDES if len(text) >= stride * _LEAST_SAMPLE)
    sample = text[::stride].encode(errors="replace")
    # A long run of spaces is not free.
    return max(len(text) / 16, int.from_bytes(sample.translate(_TABLE)).bit_count() * stride / 8)
