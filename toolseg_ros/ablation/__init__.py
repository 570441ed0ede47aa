"""The paper's table: every method trained and scored alike, over several seeds."""
