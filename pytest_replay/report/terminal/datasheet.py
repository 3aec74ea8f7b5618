"""Datasheets as a table, one column for each model."""

from collections.abc import Sequence

from pytest_replay.judging.datasheet.formulas import Rate
from pytest_replay.judging.datasheet.sheet import Amount, Datasheet
from pytest_replay.report.text import safe

_UNKNOWN = "unknown"
_MOST_K = 8


def table_lines(sheets: Sequence[Datasheet]) -> list[str]:
    depth = min(max(1, *(len(sheet.pass_k) for sheet in sheets)), _MOST_K)
    columns = [_column(sheet, depth) for sheet in sheets]
    rows = [[label, *(safe(column[label]) for column in columns)] for label in columns[0]]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _column(sheet: Datasheet, depth: int) -> dict[str, str]:
    steps = sheet.fingerprint
    return {
        "": sheet.model,
        "tasks": str(sheet.tasks),
        "  with several runs": str(sheet.repeated_tasks),
        "runs": f"{sheet.runs}, and {sheet.left_out} left out" if sheet.left_out else str(sheet.runs),
        "noise": _number(sheet.noise),
        **{f"pass^{k + 1}": _pass(sheet, k) for k in range(depth)},
        "reproducibility rate": _number(sheet.reproducibility),
        "  of commits alone": _number(sheet.commit_reproducibility),
        "determinism index": _number(sheet.determinism),
        **{f"  {name.replace('_', ' ')}": _number(value) for name, value in sheet.determinism_parts.items()},
        "attempts rejected (95% bounds)": _rate(sheet.rejects),
        "runs with a reject": _rate(sheet.runs_with_rejects),
        "runs that broke a rule": _rate(sheet.broken_rules),
        "for each run": "",
        "  model calls": _number(sheet.model_calls, "{:.1f}"),
        "  input tokens": _amount(sheet.input_tokens, "{:,.0f}"),
        "  output tokens": _amount(sheet.output_tokens, "{:,.0f}"),
        "  cost": _amount(sheet.usd, "${:.4f}"),
        "  time in model calls": _amount(sheet.seconds, "{:.2f} s"),
        "latency of a call, median": _number(sheet.latency_p50, "{:.2f} s"),
        "  95th percentile": _number(sheet.latency_p95, "{:.2f} s"),
        "steps": str(steps.explore + steps.execute + steps.plan + steps.verify),
        **{f"  {name} steps": str(getattr(steps, name)) for name in ("explore", "execute", "plan", "verify")},
        "  plan share": _number(steps.plan_share),
        "  plan-explore-plan": str(steps.plan_explore_plan),
        "  execute-to-verify rate": _number(steps.execute_to_verify),
    }


def _number(value: float | None, form: str = "{:.3f}") -> str:
    return _UNKNOWN if value is None else form.format(value)


def _pass(sheet: Datasheet, index: int) -> str:
    if index >= len(sheet.pass_k):
        return _UNKNOWN
    chance, tasks = _number(sheet.pass_k[index]), sheet.pass_k_tasks[index]
    return f"{chance} ({tasks} of the tasks)" if tasks < sheet.tasks else chance


def _rate(rate: Rate | None) -> str:
    return f"{rate.count} of {rate.total}: {rate.rate:.2%} ({rate.low:.2%} to {rate.high:.2%})" if rate else _UNKNOWN


def _amount(amount: Amount | None, form: str) -> str:
    if amount is None:
        return _UNKNOWN
    text = form.format(amount.per_run)
    return f"at least {text}" if amount.unknown_calls else text
