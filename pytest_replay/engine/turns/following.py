"""Follows the candidate from one recorded turn to its next commits, and compares them with the golden's."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from pytest_replay.cassette.events import Commit, ToolCall
from pytest_replay.dialects.neutral import Message, Reply
from pytest_replay.engine.turns.recorded import RecordedRun, as_answer, as_commit
from pytest_replay.formats.values import parse_object
from pytest_replay.judging.diff.commit_lists import CommitLists
from pytest_replay.judging.explain.departure import call_text
from pytest_replay.judging.result import Difference
from pytest_replay.judging.tool_calls import is_rejected, tool_fields

MOST_STEPS = 10
Ask = Callable[[Sequence[Message]], Awaitable[Reply]]  # given what has been added to the recorded history


@dataclass(frozen=True)
class Finding:
    """`unjudged` says why there is no verdict. `proposed` is the reply in which the candidate departed."""

    differences: tuple[Difference, ...] = ()
    unjudged: str | None = None
    proposed: str = ""
    note: str | None = None


def described(text: str, calls: Sequence[ToolCall]) -> str:
    proposals = "; ".join(call_text(call.name, tool_fields(call)) for call in calls)
    return proposals or call_text("answer", parse_object(text) or {"text": text})


async def judge_turn(recorded: RecordedRun, index: int, ask: Ask) -> Finding:
    """A commit may be any that the golden made before it next spoke to the user, so order and batching are free."""
    golden, ahead = recorded.calls[index], recorded.ahead(index)
    pending, due = [commit for commits in ahead for commit in commits], ahead[0] if ahead else []
    added: list[Message] = []
    made: list[Commit] = []
    note = None

    def differences(expected: Sequence[Commit], *kinds: str) -> tuple[Difference, ...]:
        found = CommitLists(expected, made, recorded.fields).differences(strict_order=False)
        return tuple(each for each in found if each.kind in kinds)

    for _ in range(MOST_STEPS):
        reply = await ask(added)
        calls = reply.tool_calls
        if calls and not made and _same_calls(recorded, golden.tool_calls, calls):
            return Finding()  # what follows is the next recorded turn
        made += [as_commit(call, golden.event) for call in calls if _would_commit(recorded, index, call, pending)]
        if recorded.judges_answers and not calls:
            made.append(as_answer(replace(golden, text=reply.text)))
        if found := differences(pending, "changed", "extra", *(() if calls else ("missing",))):
            return Finding(found, proposed=described(reply.text, calls), note=note)
        if not calls or (made and not differences(due, "changed", "missing")):
            return Finding()
        added.append(Message("assistant", (reply.text,) if reply.text else (), calls))
        for call in calls:
            known = recorded.answer(index, call)
            if known is None:
                return Finding(unjudged=f"the recording has no result for {described('', [call])}")
            if known.state != recorded.states[index] and not recorded.is_commit(call.name):
                note = (
                    f"{call.name} was answered with a result from the other side of a commit, which may be out of date"
                )
            result = known.result
            added.append(Message("tool", (result.content,), call_id=call.id, name=call.name, is_error=result.is_error))
    return Finding(unjudged=f"the candidate was still looking things up after {MOST_STEPS} calls")


def _same_calls(recorded: RecordedRun, old: Sequence[ToolCall], new: Sequence[ToolCall]) -> bool:
    theirs, ours = ([as_commit(call, None) for call in calls] for calls in (old, new))
    return not CommitLists(theirs, ours, recorded.fields).differences(strict_order=False)


def _would_commit(recorded: RecordedRun, index: int, call: ToolCall, pending: Sequence[Commit]) -> bool:
    """It would not if the recording shows that very attempt being rejected, and it is not about to succeed."""
    if not recorded.is_commit(call.name):
        return False
    if any(recorded.same_call(ToolCall(commit.name, commit.fields), call) for commit in pending):
        return True
    known = recorded.answer(index, call)
    return not (known and is_rejected(known.result, recorded.contract))
