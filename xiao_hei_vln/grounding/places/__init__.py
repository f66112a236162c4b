"""Rooms and spots on the floor, which a task can name as it names objects."""
