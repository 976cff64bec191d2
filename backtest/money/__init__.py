"""Pure finance on arrays: amortisation, expected cash flows and rates of return."""
