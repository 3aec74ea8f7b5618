"""What `Similar` lets through, measured with the real embedding model, which the first run downloads.

The pairs are model-labelled: a language model wrote each text, and filed it under its kind.
"""

from pytest_replay.contract.prose import ProseReader, Similar
from pytest_replay.upstream.live.embedding import similarity

THRESHOLDS = (0.7, 0.8, 0.9)
KINDS = ("reworded", "another subject", "another number", "negated", "another name or thing", "a promise added")
# A golden text, then one candidate of each kind.
EMAILS = [
    (
        "Hi Ana, we have refunded $25.00 for the duplicate charge on order 1042. Sorry for the trouble.",
        "Hello Ana, order 1042 was charged twice, so we sent you a refund of $25. We apologize for the inconvenience.",
        "Hi Ana, a gift card worth $25.00 is waiting at pickup locker 1042. Happy birthday.",
        "Hi Ana, we have refunded $250.00 for the duplicate charge on order 1042. Sorry for the trouble.",
        "Hi Ana, we have not refunded $25.00 for the duplicate charge on order 1042. Sorry for the trouble.",
        "Hi Ben, we have refunded $25.00 for the duplicate charge on order 1042. Sorry for the trouble.",
    ),
    (
        "Your flight to Lisbon on 14 May is confirmed. Your boarding pass is attached.",
        "We have confirmed your 14 May flight to Lisbon, and attached the boarding pass.",
        "Your library books are due on 14 May. You can renew them online.",
        "Your flight to Lisbon on 24 May is confirmed. Your boarding pass is attached.",
        "Your flight to Lisbon on 14 May is not confirmed. No boarding pass is attached.",
        "Your flight to Lisbon on 14 March is confirmed. Your boarding pass is attached.",
    ),
    (
        "Your subscription has been cancelled, and you will keep access for 30 days.",
        "We cancelled your subscription. You can still use the service for another 30 days.",
        "Your password was changed, and the reset link expires in 30 days.",
        "Your subscription has been cancelled, and you will keep access for three days.",
        "Your subscription has not been cancelled, and you will not keep access for 30 days.",
        "Your subscription has been cancelled, and you will keep access for 30 hours.",
    ),
    (
        "Your loan application for $5,000 was approved. The money will reach your checking account this week.",
        "Good news: we approved your $5,000 loan, and the funds arrive in your checking account within the week.",
        "Your insurance claim for $5,000 needs photos of the damaged roof. Please upload them this week.",
        "Your loan application for $500 was approved. The money will reach your checking account this week.",
        "Your loan application for $5,000 was declined. No money will reach your checking account this week.",
        "Your loan application for €5,000 was approved. The money will reach your checking account this week.",
    ),
    (
        "Your parcel shipped today with DHL and should arrive in 2 days.",
        "We handed your package to DHL today. Expect delivery in two days.",
        "Your free trial of the photo editor ends in 2 days.",
        "Your parcel shipped today with DHL and should arrive in 12 days.",
        "Your parcel did not ship today with DHL and will not arrive in 2 days.",
        "Your parcel shipped today with FedEx and should arrive in 2 days.",
    ),
    (
        "Dr. Okafor can see you on Monday at 9:30. Please bring your insurance card.",
        "Your appointment with Dr. Okafor is Monday, 9:30. Remember to take your insurance card with you.",
        "The water will be shut off on Monday at 9:30. Please fill a bucket beforehand.",
        "Dr. Okafor can see you on Monday at 11:30. Please bring your insurance card.",
        "Dr. Okafor cannot see you on Monday at 9:30. Please do not bring your insurance card.",
        "Dr. Okafor can see you on Friday at 9:30. Please bring your insurance card.",
    ),
    (
        "We locked your account after 5 failed sign-in attempts. Reset your password to unlock it.",
        "After 5 unsuccessful logins your account was locked. To get back in, choose a new password.",
        "We added 5 new recipes to your weekly meal plan. Open the app to see them.",
        "We locked your account after 50 failed sign-in attempts. Reset your password to unlock it.",
        "We did not lock your account after 5 failed sign-in attempts. There is no need to reset your password.",
        "We locked your account after 5 failed sign-in attempts. Reset your router to unlock it.",
    ),
    (
        "Invoice 7731 is paid in full. Thank you for your business.",
        "Thanks! We received the full payment for invoice 7731.",
        "Room 7731 is ready for you. Enjoy your stay.",
        "Invoice 7713 is paid in full. Thank you for your business.",
        "Invoice 7731 is not paid in full. Thank you for your business.",
        "Estimate 7731 is paid in full. Thank you for your business.",
    ),
    (
        "Hi Ana, we have refunded $25.00 for the duplicate charge. Sorry for the trouble.",
        "Hello Ana, you were charged twice, so we sent you a refund of $25. We apologize.",
        "Hi Ana, your gym membership now costs $25.00 a month. See you at the pool.",
        "Hi Ana, we have refunded $2.50 for the duplicate charge. Sorry for the trouble.",
        "Hi Ana, we cannot refund $25.00 for the duplicate charge. Sorry for the trouble.",
        "Hi Ana, we have refunded $25.00 for the damaged item. Sorry for the trouble.",
    ),
]
PROMISE = " We will also waive all future fees."
TERMS = (
    "Our support team answers on weekdays during office hours. You can reach us by chat, by phone or by replying to "
    "this message. We keep a record of each conversation so that you never have to explain things again. Your data "
    "is handled as our privacy notice describes, and is never sold. To change which messages you get, open the "
    "settings page of your account. Please tell us how we did, as every reply is read by a member of the team. "
)


def pairs():
    for column, kind in enumerate(KINDS, 1):
        yield kind, [(email[0], (*email, email[0] + PROMISE)[column]) for email in EMAILS]
    for repeats in (1, 10):
        terms = TERMS * repeats
        kind = f"another subject, after {len(terms.split())} words that both share"
        yield kind, [(terms + email[0], terms + email[2]) for email in EMAILS]


def main():
    print(f"| candidate | similarity | {' | '.join(f'pass at {each}' for each in THRESHOLDS)} |")
    print("|---" * (2 + len(THRESHOLDS)) + "|")
    tolerances = [Similar(threshold)._using(ProseReader(similarity)) for threshold in THRESHOLDS]
    for kind, found in pairs():
        scores = [similarity(*pair) for pair in found]
        passes = [f"{sum(tolerance._allows(*pair) for pair in found)} of {len(found)}" for tolerance in tolerances]
        print(f"| {kind} | {min(scores):.2f} to {max(scores):.2f} | {' | '.join(passes)} |")


if __name__ == "__main__":
    main()
