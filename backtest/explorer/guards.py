"""What keeps other sites, open in the same browser, away from this server."""

from flask import Response, abort, request

LOOPBACK = "127.0.0.1"
HOST_NAMES = (LOOPBACK, "localhost")
OWN_SITES = ("same-origin", "none")  # "none" is an address that was typed, or a bookmark
HTTP_PORT = 80

NO_FRAMES = "frame-ancestors 'none'"
# Plotly writes styles into the page, so those may be inline. Scripts may not.
OWN_FILES_ONLY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    f"img-src data: blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; {NO_FRAMES}"
)
HEADERS = {
    "Content-Security-Policy": OWN_FILES_ONLY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


def refuse_strangers() -> None:
    """Refuse another host name, which DNS rebinding would send, and any other origin's request."""
    port = int(request.environ["SERVER_PORT"])
    suffix = "" if port == HTTP_PORT else f":{port}"
    host = request.headers.get("Host", "").lower()
    if host not in [f"{name}{suffix}" for name in HOST_NAMES]:
        _refuse(f"This server answers only at http://{LOOPBACK}{suffix}/.")
    if _is_from_elsewhere(f"http://{host}"):
        _refuse(
            "This request came from another site, so it was refused. If you followed a link, "
            "paste its address into a new tab."
        )


def _is_from_elsewhere(own_origin: str) -> bool:
    """A browser sends at least one of these headers. A script on this machine need send none."""
    if request.headers.get("Sec-Fetch-Site", "none") not in OWN_SITES:
        return True
    if request.headers.get("Origin", own_origin) != own_origin:
        return True
    return not request.headers.get("Referer", f"{own_origin}/").startswith(f"{own_origin}/")


def _refuse(reason: str) -> None:
    abort(Response(reason, status=403, mimetype="text/plain"))


def add_headers(response: Response) -> Response:
    """Forbid framing, and loading anything from elsewhere."""
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response
