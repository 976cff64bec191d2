"""What Fannie Mae's and Freddie Mac's files share. Each agency adds its layout and its losses."""
