"""What is bought, with what money, and what it earns."""
