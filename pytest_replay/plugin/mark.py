"""`@replay` is the marker itself, so every spelling of it behaves alike."""

import pytest

replay = pytest.mark.replay
