"""The mask editor: a page in `page/`, and the local server behind it."""
