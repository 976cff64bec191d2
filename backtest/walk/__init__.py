"""The simulated clock, the plan of epochs, and the loop that freezes predictions."""
