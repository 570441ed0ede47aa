"""The paper's comparison: a plan on some data is a study, whose runs fill a table."""
