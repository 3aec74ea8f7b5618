"""From runs to commits, and from commits to a verdict. No I/O."""
