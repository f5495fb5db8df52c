"""The pages of proxies that block access to a tracker."""

from tests.tracker.http_server import Response

SSO_PATH = "/sso/login"

SSO_FORM = """<!DOCTYPE html><html><head><title>Sign in</title></head><body>
<form method="POST"><input name="username"><input type="password" name="password"></form></body></html>"""

# The title is translated, so it cannot identify the page.
CHALLENGE_PAGE = """<!doctype html><html lang="de"><head><title>Einen Moment bitte</title>
<link rel="stylesheet" href="/.within.website/x/xess/xess.min.css">
<script id="anubis_challenge" type="application/json">{"rules":{"algorithm":"fast","difficulty":4}}</script>
</head><body><script async type="module" src="/.within.website/x/cmd/anubis/static/js/main.mjs"></script>
</body></html>"""

INTERSTITIAL_PAGE = """<!DOCTYPE html><html><head><title>One moment</title></head>
<body><p>The service is starting. Try again shortly.</p></body></html>"""


def get_barrier_response(barrier, request):
    """Return the response of `barrier` to `request`, or None if it lets the request through."""
    if barrier == "challenge" and request.path != "/robots.txt":
        return Response(body=CHALLENGE_PAGE)
    if barrier == "maintenance":
        return Response(503, "<html><body>Down for maintenance</body></html>", headers={"Retry-After": 3600})
    if barrier == "sso" and request.path == SSO_PATH:
        return Response(body=SSO_FORM)
    if barrier == "sso" and not request.authenticated:
        return Response.from_status(302, headers={"Location": SSO_PATH})
    return None
