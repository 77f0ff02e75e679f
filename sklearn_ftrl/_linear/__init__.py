"""Linear models learned by FTRL-Proximal."""
