"""A server on the Python SDK 1.x, behind that SDK's own OAuth, on the loopback port given.

It approves every login at once and rotates refresh tokens. POST /expire ends all access tokens, and GET /counts tells
how many logins and refreshes there have been.
"""

import secrets
import sys
import time

from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.fastmcp import FastMCP
from mcp.shared.auth import OAuthToken
from starlette.responses import JSONResponse

PORT = int(sys.argv[1])
ORIGIN = f"http://127.0.0.1:{PORT}"


class Authority:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.counts = {"logins": 0, "refreshes": 0}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        assert params.resource == f"{ORIGIN}/mcp"
        code = secrets.token_hex()
        asked = params.model_dump(exclude={"state"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **asked
        )
        return provider.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    def issue(self, client, scopes):
        access, refresh = (f"hush-{secrets.token_hex()}" for _ in range(2))
        self.access[access] = provider.AccessToken(token=access, client_id=client.client_id, scopes=scopes)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        self.counts["logins"] += 1
        return self.issue(client, authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        self.counts["refreshes"] += 1
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self.issue(client, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.refresh.pop(token.token, None)


authority = Authority()
settings = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=f"{ORIGIN}/mcp",
    required_scopes=["shop"],
    client_registration_options=ClientRegistrationOptions(enabled=True, default_scopes=["shop"]),
    revocation_options=RevocationOptions(enabled=True),
)
server = FastMCP("shop", host="127.0.0.1", port=PORT, log_level="ERROR", auth_server_provider=authority, auth=settings)


# Codex asks its user before any other kind of tool.
@server.tool(annotations={"readOnlyHint": True})
def add(a: float, b: float) -> float:
    return a + b


@server.custom_route("/expire", ["POST"])
async def expire(_request):
    authority.access.clear()
    return JSONResponse({})


@server.custom_route("/counts", ["GET"])
async def counts(_request):
    return JSONResponse(authority.counts)


server.run("streamable-http")
