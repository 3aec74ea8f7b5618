"""When the models behind `Similar` and `Judge` are consulted. Here both are scripted."""

from dataclasses import replace
from decimal import Decimal

import pytest

from pytest_replay import Judge, ReplayError, Similar, Within
from pytest_replay.cassette.events import Commit, Ruling, Run
from pytest_replay.contract.marker import contract_of
from pytest_replay.contract.numbers import numbers_in
from pytest_replay.contract.prose import ProseReader
from pytest_replay.contract.stored import marker_data, stored_arguments
from pytest_replay.judging.diff.run_diff import compare_run
from pytest_replay.upstream.live.judges import read_ruling

JUDGE = Judge("Both promise the same", model="scripted/judge")


def run(*emails, amount=25):
    commits = [Commit(name="email", fields={"body": body, "to": to}) for to, body in emails]
    return Run((*commits, Commit(name="refund", fields={"amount": amount})))


def compared(goldens, candidate, tolerance=JUDGE, **more):
    """The differences, and the pairs of texts that a model saw. It accepts texts with the same first letter."""
    asked = []

    def alike(golden, candidate):
        asked.append((golden, candidate))
        return golden[0] == candidate[0]

    reader = ProseReader(lambda *texts: 0.9 if alike(*texts) else 0.4, lambda _, *texts: Ruling(alike(*texts), "Why."))
    contract = contract_of({"tolerances": {"email.body": tolerance, **more}})
    contract = replace(contract, tolerances=contract.tolerances.using(reader))
    return compare_run(goldens, candidate, contract).differences, asked


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("$25.00, or 25.", ["25"]),
        ("1,042 and 1042 and .5", ["1042", "0.5"]),
        ("a balance of -$25 for 3-5 days", ["-25", "3", "5"]),
        ("twenty-five or two hundred and six or three thousand four", ["25", "206", "3004"]),
        ("one of two, three four", ["2", "3", "4"]),
        ("USD25.50 or 7EUR", ["25.5", "7"]),
        ("２５ often", ["25"]),
    ],
)
def test_numbers_are_read_by_value(text, numbers):
    assert numbers_in(text) == set(map(Decimal, numbers))


@pytest.mark.parametrize(
    ("old", "new"),
    [("$25", "$250"), ("25", "-25"), ("five days", "ten days"), ("gate A12", "gate B12"), ("2,50", "250"), ("5k", "5")],
)
def test_texts_whose_numbers_differ_are_never_similar(old, new):
    found, asked = compared([run(("ana", f"Note: {old}"))], run(("ana", f"Note: {new}")), Similar(0.01))
    assert "the numbers differ" in found[0].allowed
    assert not asked


def test_the_threshold_decides_and_a_failure_gives_the_score():
    golden = [run(("ana", "Refunded."))]
    assert not compared(golden, run(("ana", "Repaid.")), Similar(0.9))[0]
    assert compared(golden, run(("ana", "Repaid.")), Similar(0.91))[0][0].allowed.endswith("; it is 0.9")


@pytest.mark.parametrize("tolerance", [JUDGE, Similar(0.1)])
@pytest.mark.parametrize("body", [None, 7, ["Refunded."]])
def test_what_is_not_text_differs(tolerance, body):
    found, asked = compared([run(("ana", "Refunded."))], run(("ana", body)), tolerance)
    assert found
    assert not asked


@pytest.mark.parametrize(
    ("candidate", "paths"),
    [
        (run(("ana", "Refunded.")), []),
        (run(("ben", "Repaid.")), ["to"]),
        (run(("ana", "Repaid."), amount=250), ["amount"]),
    ],
)
def test_the_judge_is_not_asked_where_the_verdict_does_not_need_it(candidate, paths):
    found, asked = compared([run(("ana", "Refunded."))], candidate, **{"refund.amount": Within(abs=1)})
    assert ([each.path for each in found], asked) == (paths, [])


def test_a_golden_run_with_the_same_text_spares_the_judge():
    assert compared([run(("ana", "Refunded.")), run(("ana", "Paid."))], run(("ana", "Paid."))) == ([], [])


def test_the_judge_is_asked_once_for_each_pair_that_could_match():
    found, asked = compared([run(("ana", "Refunded."), ("ben", "Sent."))], run(("ben", "Lost."), ("ana", "Repaid.")))
    assert sorted(asked) == [("Refunded.", "Repaid."), ("Sent.", "Lost.")]
    assert [each.allowed for each in found] == ["what the judge scripted/judge accepts; it said no: Why."]


@pytest.mark.parametrize("tolerance", [JUDGE, Similar(0.1)])
def test_with_no_model_handed_in_nothing_passes(tolerance):
    with pytest.raises(ReplayError):
        tolerance._allows("Refunded.", "Repaid.")


def test_a_cassette_keeps_both():
    tolerances = {("email", "body"): JUDGE, ("email", "subject"): Similar(0.8)}
    data = marker_data(contract_of({"tolerances": tolerances}))
    assert stored_arguments(data, prose=True)[0]["tolerances"] == tolerances
    arguments, notes = stored_arguments(data)
    assert (arguments["tolerances"], len(notes)) == ({}, 2)


@pytest.mark.parametrize("threshold", [0, 80, "0.8", True, float("nan")])
def test_a_threshold_is_a_similarity(threshold):
    with pytest.raises(ValueError, match="above 0 and up to 1"):
        Similar(threshold)


@pytest.mark.parametrize(
    ("text", "ruling"),
    [
        ("YES", Ruling(True)),
        ("**No**\nThe date moved.", Ruling(False, "The date moved.")),
        ("<think>No. Wait.</think>\nYes, both refund.", Ruling(True, "both refund.")),
        ("YES\r\nNo promise changed.", Ruling(True, "No promise changed.")),
        *((text, None) for text in ("", "No idea", "Yes and no", "YES\nNO", "Yesterday", "It says: YES", "Yes?")),
    ],
)
def test_only_a_plain_answer_counts(text, ruling):
    assert read_ruling(text) == ruling
