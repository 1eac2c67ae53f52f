"""Messages name options as Python spells them. Here they become the command line's flags."""

import re

_OPTION = re.compile(r"`([a-z_]+)=([^`]*)`")
# The flags that are not simply the Python name with hyphens.
_FLAGS = {
    "source": "source-column",
    "target": "target-column",
    "weight": "weight-column",
    "edge_types": "edge-type",
    "types": "column-type",
}


def with_flags(text: str) -> str:
    """`id_column='name'` becomes --id-column 'name', and `header=False` becomes --no-header."""

    def flag(option: re.Match[str]) -> str:
        name, value = _FLAGS.get(option[1], option[1].replace("_", "-")), option[2]
        if value == "False":
            return f"--no-{name}"
        return f"--{name}" if value in ("", "True") else f"--{name} {value}"

    return _OPTION.sub(flag, text)
