"""How a pool of loans has performed so far: its losses, its speeds and its lateness."""
