"""The benchmark from posed panoramas to answers."""
