"""Whether a pod's settings show that its model is quantized."""

import re

from infershift.kube.objects import Object

# As file names, tags and flags spell it: q4_k_m, Q8_0, int8, w4a16, 4bit, AWQ, --quantization.
_QUANTIZED = re.compile(
    r"(?<![a-z0-9])(i?q[1-8]_\w|int[48]|[nf][fp][48]\b|w[48]a\d|[48]-?bit|awq|gptq|quantiz)", re.IGNORECASE
)


def looks_quantized(server: Object) -> bool:
    return bool(_QUANTIZED.search(str([server.get(key) for key in ("image", "command", "args", "env")])))
