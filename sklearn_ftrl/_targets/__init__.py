"""How y becomes numbers to train on, and how raw scores become answers."""
