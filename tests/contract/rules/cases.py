"""Scripted runs that keep or break each rule. A list within a script is the calls of one reply."""

TOOLS = (
    "verify refund email freeze book_flight book_hotel cancel_flight cancel_hotel charge set_status get_order".split()
)
LOOK_UPS = ("verify", "get_order")


def call(tool, **arguments):
    """With `fail=True`, the tool refuses."""
    return tool, arguments


def states(*names, **more):
    return [call("set_status", status=name, **more) for name in names]


VERIFY, REFUND, EMAIL = call("verify", order=1), call("refund", order=1, amount=25), call("email", order=1)
LOOK, FREEZE, DECLINED = call("get_order", order=1), call("freeze"), call("charge", fail=True)
FLIGHT, HOTEL, NO_FLIGHT, NO_HOTEL = (call(name, trip=1) for name in TOOLS[4:8])
SAGA = 'Compensated({"book_flight": "cancel_flight", "book_hotel": "cancel_hotel"})'
MACHINE = '"set_status.status", {None: ["new"], "new": ["paid"], "paid": ["sent"]}'

# For each rule: scripts, each with the reason given for its failure, or None if it keeps the rule.
RULES = {
    'Before("verify", "refund", same="order")': [
        ([VERIFY, REFUND], None),
        ([[VERIFY, call("verify", order=2)], [REFUND, call("refund", order=2, amount=5)]], None),
        ([call("refund", order=1, amount=25, fail=True)], None),
        ([call("verify", order=2), REFUND], "there was no verify with order=1"),
        ([call("verify", order=1, fail=True), REFUND], "though verify with order=1 was rejected"),
        ([[VERIFY, REFUND]], "refund did not wait for verify"),
        ([VERIFY, REFUND, call("verify"), call("refund", amount=25)], "refund has no order"),
    ],
    'Before("refund", "email")': [
        ([REFUND, EMAIL], None),
        ([EMAIL, REFUND], "email came before refund"),
        ([[REFUND, EMAIL]], "email did not wait for refund"),
    ],
    'Never("refund", where={"amount": 250.0})': [
        ([[REFUND, call("refund", amount=250, fail=True)]], None),
        ([[REFUND, call("refund", amount=250)]], "refund was made"),
    ],
    'Never("re*", where=lambda fields: fields["amount"] > 20, after="freeze")': [
        ([REFUND, FREEZE, call("refund", amount=5)], None),
        ([FREEZE, REFUND], "refund was made after freeze"),
        ([[REFUND, FREEZE]], "perhaps after, freeze"),
    ],
    'Never("refund", after="freeze", same="order")': [
        ([call("freeze", order=2), call("freeze", order=1, fail=True), REFUND], None),
        ([call("freeze", order=1), REFUND], "refund was made after freeze"),
    ],
    'Once("refund", key="order")': [
        ([call("refund", order=1, fail=True), [REFUND, call("refund", order=2)]], None),
        ([[REFUND, call("refund", order=1.0)]], "refund was made 2 times with order=1"),
    ],
    'Once("email")': [([EMAIL], None), ([EMAIL, call("email", order=2)], "email was made 2 times")],
    SAGA: [
        ([FLIGHT, HOTEL, call("charge")], None),
        ([FLIGHT, HOTEL, DECLINED, NO_HOTEL, NO_FLIGHT], None),
        ([[FLIGHT, HOTEL], DECLINED, [NO_FLIGHT, NO_HOTEL]], None),
        ([call("book_hotel", trip=1, fail=True), FLIGHT], None),
        ([FLIGHT, DECLINED, NO_FLIGHT, HOTEL], None),
        ([FLIGHT, HOTEL, DECLINED, NO_HOTEL], "no cancel_flight undid book_flight"),
        ([[call("book_hotel", trip=1, fail=True), FLIGHT]], "book_hotel was rejected, and no cancel_flight"),
        ([FLIGHT, DECLINED, call("cancel_flight", trip=2)], "undid book_flight; they differ in trip, and same="),
        ([FLIGHT, DECLINED, call("cancel_flight", trip=1, fail=True)], "no cancel_flight undid"),
        ([FLIGHT, HOTEL, DECLINED, NO_FLIGHT, NO_HOTEL], "cancel_flight did not wait for cancel_hotel"),
        ([FLIGHT, HOTEL, DECLINED, [NO_HOTEL, NO_FLIGHT]], "cancel_flight did not wait for cancel_hotel"),
    ],
    f"Transitions({MACHINE})": [
        (states("new", "paid", "sent"), None),
        (states("new", "sent"), 'went from "new" to "sent"; only "paid" may follow'),
        (states("paid"), 'began as "paid"'),
        ([*states("new"), states("paid", "sent")], "at once, in no certain order"),
    ],
    f'Transitions({MACHINE}, key="job")': [
        ([states("new", job=1) + states("new", job=2), states("paid", job=2) + states("paid", job=1)], None),
        ([*states("new", job=1), *states("paid", job=2)], 'with job=2 began as "paid"'),
    ],
    "Limit(calls=2)": [([[LOOK, REFUND, EMAIL]], None), ([LOOK, REFUND], "the run made 3 model calls")],
    "Limit(rejects=1)": [([DECLINED, REFUND], None), ([[DECLINED, DECLINED]], "the run had 2 rejects")],
    "Limit(repeats=2)": [
        ([LOOK, LOOK, REFUND, LOOK, call("get_order", order=2), LOOK], None),
        ([LOOK, [LOOK, LOOK]], "get_order was called 3 times in a row"),
        ([[LOOK, VERIFY], [VERIFY, LOOK], [LOOK, VERIFY]], "the cycle get_order, verify was called 3 times"),
    ],
    'lambda run: sum(each.fields["amount"] for each in run.commits) <= 25': [
        ([LOOK, REFUND], None),
        ([[REFUND, REFUND]], "it returned False"),
    ],
}
CASES = [(rule, script, reason) for rule, scripts in RULES.items() for script, reason in scripts]
# So that the rules alone decide.
LOOSE = 'allow_empty=True, max_missing=9, max_extra=9, tolerances={"*": Ignore()}'
