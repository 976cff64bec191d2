"""What can be told of a table in no known layout: its columns and its status words."""
