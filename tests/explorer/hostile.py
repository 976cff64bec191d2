"""Text that would break out of HTML, an attribute, a script or SQL, unless it is kept as text."""

TEXT = "it's\"</script><img src=x onerror=alert(1)> and <u>x"
COLUMN = 'a "b" <u>c'
