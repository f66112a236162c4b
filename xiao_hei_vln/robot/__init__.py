"""What differs from one robot to the next: its profile, its range sensors and its navigator."""
