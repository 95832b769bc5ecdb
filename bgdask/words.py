"""Numbers and lists, as messages write them."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: list[str], most: int | None = 20) -> list[str]:
    """Indented lines, with no more than `most` items."""
    lines = [f"  {printable(item)}" for item in items[:most]]
    if len(lines) < len(items):
        lines.append(f"  and {len(items) - len(lines):,} more")
    return lines


def printable(text: str) -> str:
    """A file's name cannot start a new line or drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def not_a_formula(value: object) -> object:
    """A cell that a spreadsheet will not run."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def duration(seconds: float) -> str:
    for unit, size in ("days", 86400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s"


def size(number: float) -> str:
    for unit, power in ("TB", 12), ("GB", 9), ("MB", 6):
        if number >= 10**power:
            return f"{number / 10**power:,.1f} {unit}"
    return f"{number / 1000:.0f} kB"
