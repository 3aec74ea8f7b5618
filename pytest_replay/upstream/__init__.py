"""Who answers a request: the cassette, the provider or litellm."""
