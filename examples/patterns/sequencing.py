"""Event-driven sequencing: a consumer on a queue that delivers at least once."""

import json

from loop import run_agent


class Warehouse:
    def __init__(self):
        self.shipped = []

    def ship_order(self, order: str):
        self.shipped.append(order)
        return "shipped"

    def handle(self, event):
        task = f"Order {event['order']} is paid. Shipped so far: {json.dumps(self.shipped)}"
        run_agent("Ship each paid order, unless it has been shipped.", task, [self.ship_order])
