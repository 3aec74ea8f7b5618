"""The patches through which traffic reaches a session. A patch does nothing while no run is active."""
