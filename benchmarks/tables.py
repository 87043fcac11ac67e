"""Markdown tables, printed as their rows are measured."""


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def row(*cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:,.2f}" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
