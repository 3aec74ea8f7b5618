"""One run in progress: routes each request, and logs what happens."""
