"""Messages in and out: CDR, subscriptions, and calls into rcl."""
