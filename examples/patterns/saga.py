"""Scatter-gather with a saga: bookings are made at once, and undone if the payment fails."""

from loop import run_agent


def book_flight(trip: str):
    return "booked"


def book_hotel(trip: str):
    return "booked"


def cancel_flight(trip: str):
    return "cancelled"


def cancel_hotel(trip: str):
    return "cancelled"


def charge_card(trip: str):
    raise ValueError("the card was declined")


def book_trip(request):
    tools = [book_flight, book_hotel, charge_card, cancel_flight, cancel_hotel]
    return run_agent("Book the trip, then charge the card. If a step fails, undo the others.", request, tools)
