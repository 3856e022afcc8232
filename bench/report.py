"""Prints figures as Markdown tables, and holds keylake's against its targets."""

from collections.abc import Callable, Iterable

from engines import PEERS
from processes import Figures

Results = dict[str, Figures]  # By engine.
Lines = dict[str, tuple[str, Callable[[float], str]]]  # By label: a figure, and how to show it.


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1000)} ms"


def table(title: str, results: Results, lines: Lines) -> None:
    print(f"\n### {title}\n\n| | {' | '.join(results)} |\n|---{'|--:' * len(results)}|")
    for label, (name, show) in lines.items():
        cells = (show(figures[name]) if name in figures else "-" for figures in results.values())
        print(f"| {label} | {' | '.join(cells)} |")
    print(flush=True)


def target(label: str, value: float, at_least: float = 0, at_most: float = float("inf")) -> None:
    bound = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    verdict = "met" if at_least <= value <= at_most else "MISSED"
    print(f"- {label}: {number(value)} ({bound}: {verdict})", flush=True)


def against(results: Results, name: str, peers: Iterable[str] = PEERS) -> tuple[str, float] | None:
    """The fastest of `peers`, and keylake's time as a multiple of its time."""
    measured = [peer for peer in peers if name in results.get(peer, {})]
    if not measured or name not in results.get("keylake", {}):
        return None
    fastest = min(measured, key=lambda peer: results[peer][name])
    return fastest, results["keylake"][name] / results[fastest][name]


def faster(results: Results, name: str, times: float, peers: Iterable[str] = PEERS) -> None:
    if found := against(results, name, peers):
        target(
            f"{name.replace('_', ' ')}, times as fast as {found[0]}", 1 / found[1], at_least=times
        )


def within(results: Results, name: str, times: float, peers: Iterable[str] = PEERS) -> None:
    if found := against(results, name, peers):
        target(f"{name.replace('_', ' ')}, times as long as {found[0]}", found[1], at_most=times)
