"""Who answers a run's requests. `orders.py` lists them for each kind of run."""
