"""To go, once the compiler no longer imports it."""
