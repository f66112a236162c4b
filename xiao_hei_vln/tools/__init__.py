"""What a policy may call: thin, typed wrappers over perception and navigation."""
