"""From a look to its answers, and from answers to the states of checks."""
