"""From files to rows: index what is new, and set it beside what the store holds."""
