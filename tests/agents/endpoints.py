"""The ways in which each agent and SDK can be given an endpoint or a proxy, and what `run` must make of each."""

import base64
import json
from dataclasses import dataclass, field

from world import CLIENTS, HERE, KEY, MODULES, REPO

COMPANY = "https://llm.company.test"
OTHER = "https://other.company.test"
PLAIN = "http://llm.company.test"
ANTHROPIC = "https://api.anthropic.com"
OPENAI = "https://api.openai.com"
GOOGLE = "https://generativelanguage.googleapis.com"
VERTEX = "https://aiplatform.googleapis.com"
PROXY = "http://proxy.company.test:3128"
SECOND_PROXY = "http://proxy.company.test:3129"
NO_ROOTS = {"SSL_CERT_FILE": None, "NODE_EXTRA_CA_CERTS": None}
# Node offers Brotli only over HTTPS.
BROTLI = r"(?<=accept-encoding:0: )br, "


@dataclass
class Way:
    """One set-up. `trial.start` says how its files and variables are written."""

    name: str
    # The start of the URL that the program asks for without `run`, and the port of the proxy that it goes through.
    reaches: str
    variables: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    arguments: list = field(default_factory=list)
    through: int | None = None
    vendor: str | None = None
    # What `run` must say if it is to refuse.
    refusal: str | None = None
    # False where the program has no variable by which `run` could point it at a gateway.
    is_recorded: bool = True


@dataclass
class Program:
    command: list
    variables: dict
    ways: list
    files: dict = field(default_factory=dict)
    # What the mocks answer to the requests that come before the model's, by the end of their path.
    answers: dict = field(default_factory=dict)
    # A pattern for what the program itself writes differently when its base URL is not its vendor's.
    changes_itself: str = "$^"


def env(**variables):
    return {"env": variables}


def claude_code():
    user, state = "home/.claude/settings.json", "home/.claude.json"
    shared, local = "home/project/.claude/settings.json", "home/project/.claude/settings.local.json"
    managed, drop_in = "etc/claude-code/managed-settings.json", "etc/claude-code/managed-settings.d/10.json"
    company, other = {"ANTHROPIC_BASE_URL": COMPANY}, {"ANTHROPIC_BASE_URL": OTHER}
    vertex = {"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "CLOUD_ML_REGION": "global"}
    vertex |= {"ANTHROPIC_VERTEX_PROJECT_ID": "p"}
    foundry = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": KEY, "ANTHROPIC_FOUNDRY_BASE_URL": COMPANY}
    bedrock = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_REGION": "us-east-1"}
    certificate = {"CLAUDE_CODE_CLIENT_CERT": "{tls}/server.pem", "CLAUDE_CODE_CLIENT_KEY": "{tls}/server.key"}
    anchored = {"permissions": {"deny": ["Read(/secrets)"]}}
    ways = [
        Way("nothing", ANTHROPIC),
        Way("exported", COMPANY, company),
        Way("user's settings", COMPANY, {}, {user: env(**company)}),
        Way("user's settings against the export", COMPANY, other, {user: env(**company)}, refusal="make the two agree"),
        Way("invalid settings", COMPANY, company, {user: env(**other) | {"cleanupPeriodDays": "9"}}, refusal="agree"),
        Way("trailing comma", ANTHROPIC, {}, {user: json.dumps(env(**company))[:-1] + ",}"}, refusal="syntax error"),
        Way("emptied by user's settings", ANTHROPIC, {}, {state: env(**other), user: env(ANTHROPIC_BASE_URL="")}),
        Way("state file", COMPANY, {}, {state: env(**company)}),
        Way("former state file", COMPANY, {}, {state: env(**other), "home/.claude/.config.json": env(**company)}),
        Way("moved settings", COMPANY, {"CLAUDE_CONFIG_DIR": "{folder}/c"}, {"c/settings.json": env(**company)}),
        Way("sources without user", ANTHROPIC, {}, {user: env(**company)}, ["--setting-sources", "project"]),
        Way("restricted", ANTHROPIC, {}, {user: env(**company)}, ["--restricted"]),
        Way("project's settings", COMPANY, {}, {shared: env(**company)}, refusal="settings.json sets"),
        Way("local settings, also exported", COMPANY, company, {local: env(**company)}),
        Way("--settings", COMPANY, {}, {user: env(**other)}, ["--settings", json.dumps(env(**company))]),
        Way(
            "--settings file without a URL",
            COMPANY,
            files={user: env(**company), "own.json": {"model": "sonnet"}},
            arguments=["--settings={folder}/own.json"],
        ),
        Way(
            "--settings file with its own paths",
            COMPANY,
            files={user: env(**company), "own.json": anchored},
            arguments=["--settings", "{folder}/own.json"],
            refusal="would mean something else",
        ),
        Way("managed", COMPANY, other, {managed: env(**company)}, refusal="never overrides an administrator"),
        Way("managed drop-in", COMPANY, {}, {drop_in: env(**company)}, refusal="10.json sets"),
        Way("server-managed", ANTHROPIC, {}, {"home/.claude/remote-settings.json": anchored}, refusal="never lifts"),
        Way("no server-managed settings", ANTHROPIC, {}, {"home/.claude/remote-settings.json": {}}),
        Way(
            "another endpoint for the project's own programs",
            ANTHROPIC,
            files={"home/project/.env": f"ANTHROPIC_BASE_URL={COMPANY}"},
            refusal="would override",
        ),
        Way("Vertex", COMPANY, vertex | {"ANTHROPIC_VERTEX_BASE_URL": f"{COMPANY}/v1"}),
        Way("Vertex's own address", VERTEX, vertex, is_recorded=False),
        Way("Foundry", COMPANY, foundry),
        Way("Bedrock", COMPANY, bedrock | {"ANTHROPIC_BEDROCK_BASE_URL": COMPANY}, is_recorded=False),
        Way("client certificate", ANTHROPIC, certificate, refusal="cannot connect as"),
        Way("roots in settings", ANTHROPIC, NO_ROOTS, {user: env(NODE_EXTRA_CA_CERTS="{tls}/ca.pem")}),
        Way("proxy", ANTHROPIC, {"https_proxy": PROXY, "HTTPS_PROXY": SECOND_PROXY}, through=3128),
        Way("HTTP_PROXY for HTTPS", ANTHROPIC, {"HTTP_PROXY": PROXY}, through=3128),
        Way("ALL_PROXY", ANTHROPIC, {"ALL_PROXY": PROXY}, through=3128),
        Way("proxy for plain HTTP", PLAIN, {"HTTPS_PROXY": PROXY, "ANTHROPIC_BASE_URL": PLAIN}, through=3128),
        Way("proxy in settings", ANTHROPIC, {}, {user: env(HTTPS_PROXY=PROXY, NO_PROXY="a.test")}, through=3128),
        Way("exempt by wildcard", COMPANY, company | {"HTTPS_PROXY": PROXY, "NO_PROXY": "a.test *.company.test"}),
        Way("exempt by port", COMPANY, company | {"HTTPS_PROXY": PROXY, "NO_PROXY": "llm.company.test:443"}),
        Way("project's proxy", ANTHROPIC, {}, {local: env(HTTPS_PROXY=PROXY)}, through=3128, refusal="HTTPS_PROXY"),
        Way("managed proxy", ANTHROPIC, {}, {managed: env(HTTPS_PROXY=PROXY)}, through=3128),
        Way(
            "managed exemptions",
            ANTHROPIC,
            files={managed: env(HTTPS_PROXY=PROXY, NO_PROXY="a.test")},
            through=3128,
            refusal="add 127.0.0.1",
        ),
    ]
    betas = r"(mid-conversation-system-clear-at|cyber-verification-status)[-\d]+,"
    command = [*CLIENTS["claude-code"].command, "-p", "Hello."]
    return Program(command, {"ANTHROPIC_API_KEY": KEY}, ways, changes_itself=rf'{betas}|,"cc_entrypoint":"sdk-cli"')


def chatgpt_login(plan, account):
    claims = {
        "exp": 4102444800,
        "https://api.openai.com/auth": {"chatgpt_account_id": account, "chatgpt_plan_type": plan},
    }
    token = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".c2ln"
    tokens = {"id_token": token, "access_token": token, "refresh_token": KEY, "account_id": account}
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}
    return {"home/.codex/auth.json": login, "home/.codex/config.toml": "features.enable_request_compression = false"}


def codex():
    user, dotenv = "home/.codex/config.toml", "home/.codex/.env"
    company, other = f'openai_base_url = "{COMPANY}/v1"', f'openai_base_url = "{OTHER}/v1"'
    provider = f'{{ name = "c", env_key = "CODEX_API_KEY", base_url = "{COMPANY}/v1" }}'
    with_provider = f'model_provider = "c"\nmodel_providers.c = {provider}'
    trusted = '[projects."{folder}/home/project"]\ntrust_level = "trusted"'
    local = ["--oss", "--local-provider", "ollama", "-m", "m"]
    no_key = {"CODEX_API_KEY": None}
    ways = [
        Way("nothing", OPENAI),
        Way("ChatGPT login", "https://chatgpt.com/backend-api/codex/", no_key, chatgpt_login("pro", "own")),
        Way("ChatGPT workspace", OTHER, no_key, chatgpt_login("enterprise", "company"), refusal="one region"),
        Way("exported", OPENAI, {"OPENAI_BASE_URL": f"{COMPANY}/v1"}, refusal="others ignore"),
        Way("user's config", COMPANY, {}, {user: company, "etc/codex/config.toml": other}),
        Way("system's config", COMPANY, {}, {"etc/codex/config.toml": company}),
        Way("system's provider", COMPANY, {}, {"etc/codex/config.toml": with_provider}),
        Way("moved config", COMPANY, {"CODEX_HOME": "{folder}/c"}, {"c/config.toml": company}),
        Way("ignored config", OPENAI, {}, {user: company}, ["--ignore-user-config"]),
        Way("profile", COMPANY, {}, {user: other, "home/.codex/work.config.toml": company}, ["-p", "work"]),
        Way("project's config", OPENAI, {}, {user: trusted, "home/project/.codex/config.toml": company}),
        Way("-c", COMPANY, {}, {user: other}, ["-c", f"openai_base_url={COMPANY}/v1"]),
        Way("-c with a table", COMPANY, {}, {}, ["-c", "model_provider=c", f"--config=model_providers.c={provider}"]),
        Way("managed", COMPANY, {}, {"etc/codex/managed_config.toml": company}, refusal="an administrator"),
        Way("ollama", "http://localhost:11434", {}, {user: 'model_provider = "ollama"'}, ["-m", "m"]),
        Way("--oss with a port", "http://localhost:11500", {"CODEX_OSS_PORT": "11500"}, {}, local),
        Way("--oss with a URL", PLAIN, {"CODEX_OSS_BASE_URL": f"{PLAIN}/v1"}, {}, local),
        Way("roots", OPENAI, NO_ROOTS | {"CODEX_CA_CERTIFICATE": "{tls}/ca.pem"}),
        Way("proxy", OPENAI, {"HTTPS_PROXY": PROXY, "https_proxy": SECOND_PROXY}, through=3128),
        Way("HTTP_PROXY alone", OPENAI, {"HTTP_PROXY": PROXY}),
        Way("no wildcards", OPENAI, {"ALL_PROXY": PROXY, "NO_PROXY": "*.openai.com"}, through=3128),
        Way("proxy in .env", OPENAI, {"ALL_PROXY": SECOND_PROXY}, {dotenv: f"ALL_PROXY={PROXY}"}, through=3128),
        Way("byte order mark in .env", OPENAI, {}, {dotenv: f"\ufeffALL_PROXY={PROXY}\r\n"}, refusal="byte order mark"),
        Way("exempt in .env", OPENAI, {}, {dotenv: f"ALL_PROXY={PROXY}\nNO_PROXY=openai.com,127.0.0.1"}),
        Way(
            "gateway not exempt in .env",
            OPENAI,
            files={dotenv: f"ALL_PROXY={PROXY}\nNO_PROXY=a.test"},
            through=3128,
            refusal="add 127.0.0.1",
        ),
    ]
    ollama = {
        "/v1/models": {"data": []},
        "/api/tags": {"models": [{"name": "m"}]},
        "/api/version": {"version": "1.0.0"},
    }
    accounts = [
        {"id": account, "workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT"}
        for account, origin in [("own", "NO_CONSTRAINT"), ("company", OTHER)]
    ]
    answers = ollama | {"/accounts/check": {"accounts": accounts}, "/config/bundle": {}}
    command = [MODULES / ".bin/codex", "exec", "--skip-git-repo-check", "Hello."]
    return Program(command, {"CODEX_API_KEY": KEY}, ways, {user: ""}, answers, r"^/headers/x-codex-installation-id:.*")


def gemini():
    settings, own, project = "home/.gemini/settings.json", "home/.gemini/.env", "home/project/.env"
    company, other = f"GOOGLE_GEMINI_BASE_URL={COMPANY}", f"GOOGLE_GEMINI_BASE_URL={OTHER}"

    def login(method):
        return {
            settings: {"security": {"auth": {"selectedType": method}}, "privacy": {"usageStatisticsEnabled": False}}
        }

    excluded = {"advanced": {"excludedEnvVars": ["GOOGLE_GEMINI_BASE_URL"]}}
    google = {"GEMINI_API_KEY": None, "GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": KEY}
    vertex = {"GEMINI_API_KEY": None, "GOOGLE_API_KEY": KEY, "GOOGLE_VERTEX_BASE_URL": COMPANY}
    ways = [
        Way("nothing", GOOGLE),
        Way("no saved login method", GOOGLE, {}, {settings: {}}, refusal="saved login method"),
        Way("exported", COMPANY, {"GOOGLE_GEMINI_BASE_URL": COMPANY}, {own: other}),
        Way("user's .env, with a proxy", COMPANY, {}, {own: f"{company}\nHTTP_PROXY={PROXY}"}, through=3128),
        Way("project's .env", COMPANY, {}, {project: company}, refusal="project/.env sets"),
        Way("user's .env behind the project's", GOOGLE, {}, {project: "A=1", own: other}),
        Way(
            "excluded variable",
            GOOGLE,
            {},
            {"home/.env": other, "home/project/.gemini/settings.json": excluded},
            refusal="would override",
        ),
        Way("project's proxy", GOOGLE, {}, {project: f"HTTPS_PROXY={PROXY}"}, through=3128, refusal="HTTPS_PROXY"),
        Way(
            "Google login, with a proxy",
            "https://cloudcode-pa.googleapis.com",
            google | {"HTTPS_PROXY": PROXY},
            login("oauth-personal"),
            through=3128,
        ),
        Way("Code Assist", COMPANY, google | {"CODE_ASSIST_ENDPOINT": COMPANY}, login("oauth-personal")),
        Way("Vertex", COMPANY, vertex, login("vertex-ai")),
    ]
    answers = {":loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "p"}}
    variables = {"GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
    command = [MODULES / ".bin/gemini", "--model", "gemini-2.5-pro", "-p", "Hello."]
    return Program(command, variables, ways, login("gemini-api-key"), answers, BROTLI)


def opencode():
    user, project = "home/.config/opencode/opencode.json", "home/project/opencode.jsonc"
    claude = ["-m", "anthropic/claude-sonnet-4-5"]

    def base(url):
        return {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}

    own = {"provider": {"own": {"npm": "@ai-sdk/openai-compatible", "api": "{env:URL}/v1", "models": {"m": {}}}}}
    with_api = {"provider": {"anthropic": {"api": COMPANY}}}
    inline = {"OPENCODE_CONFIG_CONTENT": json.dumps(base(COMPANY) | {"model": claude[1]})}
    layers = {"c.json": base(OTHER), project: base(OTHER), "home/project/.opencode/opencode.json": base(COMPANY)}
    ways = [
        Way("nothing, with a proxy", f"{ANTHROPIC}/v1/", {"HTTPS_PROXY": PROXY, "HTTP_PROXY": PROXY}, {}, claude, 3128),
        Way("Google", GOOGLE, {"GOOGLE_GENERATIVE_AI_API_KEY": KEY}, {}, ["-m", "google/gemini-2.5-pro"]),
        Way("exported", COMPANY, {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": COMPANY}, {}, ["-m", "openai/gpt-5"]),
        Way("user's config", COMPANY, {"ANTHROPIC_BASE_URL": OTHER}, {user: base(COMPANY)}, claude),
        Way("project's configs", COMPANY, {"OPENCODE_CONFIG": "{folder}/c.json"}, layers, claude),
        Way("inline config", COMPANY, inline, {project: base(OTHER)}),
        Way("api and variable", OTHER, {"ANTHROPIC_BASE_URL": OTHER}, {user: with_api}, claude, refusal="none of"),
        Way("own provider", COMPANY, {"URL": COMPANY}, {project: own}, ["-m", "own/m"]),
        Way("managed", COMPANY, {}, {"etc/opencode/opencode.json": base(COMPANY)}, claude, refusal="an administrator"),
        Way(
            "another project",
            COMPANY,
            files={"other/opencode.json": base(COMPANY)},
            arguments=[*claude, "--dir", "{folder}/other"],
            refusal="its own endpoints",
        ),
    ]
    client = CLIENTS["opencode"]
    variables = client.variables | {"SCRIPTED_URL": None, "ANTHROPIC_API_KEY": KEY}
    return Program([*client.command, "run", "--title", "t", "Hello."], variables, ways)


KEYS = dict.fromkeys(
    ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
    KEY,
)
OVERRIDE = "would override"


def python_sdks():
    profile = {"base_url": COMPANY, "authentication": {"type": "user_oauth"}}
    credentials = {"type": "oauth_token", "access_token": KEY, "expires_at": 4102444800}
    profiles = {"home/.config/anthropic/configs/default.json": profile}
    profiles |= {"home/.config/anthropic/credentials/default.json": credentials}
    vertex = {"GOOGLE_GENAI_USE_VERTEXAI": "true"}
    both = {"https_proxy": PROXY, "HTTPS_PROXY": SECOND_PROXY, "HTTP_PROXY": SECOND_PROXY}
    ways = [
        Way("nothing", ANTHROPIC, {}, {}, ["anthropic"], refusal="add --vendor anthropic"),
        Way("anthropic, vendor", ANTHROPIC, {}, {}, ["anthropic"], vendor="anthropic"),
        Way("anthropic, exported", COMPANY, {"ANTHROPIC_BASE_URL": COMPANY}, {}, ["anthropic"], vendor="anthropic"),
        Way(
            "anthropic, profile",
            COMPANY,
            {"ANTHROPIC_API_KEY": None},
            profiles,
            ["anthropic"],
            vendor="anthropic",
            refusal=OVERRIDE,
        ),
        Way("openai, vendor and proxy", OPENAI, both, {}, ["openai"], 3128, vendor="openai"),
        Way("openai, exported", PLAIN, {"OPENAI_BASE_URL": PLAIN, "ALL_PROXY": PROXY}, {}, ["openai"], 3128),
        Way("openai, only LiteLLM's", OPENAI, {"OPENAI_API_BASE": COMPANY}, {}, ["openai"], is_recorded=False),
        Way("openai, Azure", COMPANY, {"AZURE_OPENAI_ENDPOINT": COMPANY}, {}, ["azure"]),
        Way("google, vendor", GOOGLE, {}, {}, ["google"], vendor="google"),
        Way("google, exported", COMPANY, {"GOOGLE_GEMINI_BASE_URL": COMPANY}, {}, ["google"]),
        Way("google, Vertex", COMPANY, {"GOOGLE_VERTEX_BASE_URL": COMPANY}, {}, ["vertex"]),
        Way("google, Vertex and vendor", VERTEX, vertex, {}, ["google"], vendor="google", refusal=OVERRIDE),
    ]
    return Program([REPO / "target/interop/models/bin/python", HERE / "programs/ask.py"], KEYS, ways)


def litellm():
    gpt, claude = "litellm:openai/m", "litellm:anthropic/m"
    old_name = {"OPENAI_API_BASE": COMPANY}
    dotenv = {"home/project/work.env": f"OPENAI_API_BASE={COMPANY}"}
    proxy = {"home/project/.env": f"HTTPS_PROXY={PROXY}"}
    ways = [
        Way("vendor", OPENAI, {}, {}, [gpt], vendor="openai"),
        Way("OPENAI_API_BASE", COMPANY, old_name, {}, [gpt]),
        Way("OPENAI_API_BASE and vendor", COMPANY, old_name, {}, [gpt], vendor="openai", refusal=OVERRIDE),
        Way("file of variables", COMPANY, {}, dotenv, [gpt, "work.env"], vendor="openai", refusal=OVERRIDE),
        Way("proxy in .env", OPENAI, {}, proxy, [gpt, ".env"], 3128, vendor="openai", refusal="export HTTPS_PROXY"),
        Way("ANTHROPIC_API_BASE", COMPANY, {"ANTHROPIC_API_BASE": COMPANY}, {}, [claude], vendor="anthropic"),
        Way("GEMINI_API_BASE", COMPANY, {"GEMINI_API_BASE": COMPANY}, {}, ["litellm:gemini/m"]),
        Way("AZURE_API_BASE", COMPANY, {"AZURE_API_BASE": COMPANY}, {}, ["litellm:azure/m"]),
    ]
    variables = KEYS | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return Program([REPO / "target/agents/litellm/bin/python", HERE / "programs/ask.py"], variables, ways)


def javascript_sdks():
    local = {"home/project/.env.local": f"OPENAI_BASE_URL={COMPANY}\nANTHROPIC_BASE_URL={COMPANY}"}
    azure = {"AZURE_OPENAI_ENDPOINT": COMPANY}
    proxy = {"HTTPS_PROXY": PROXY}
    ways = [
        Way("openai, vendor", OPENAI, {}, {}, ["openai"], vendor="openai"),
        Way("openai, exported", OTHER, {"OPENAI_BASE_URL": OTHER}, local, ["openai"]),
        Way("openai, .env.local", COMPANY, {}, local, ["openai"], refusal=".env.local sets"),
        Way("openai, .env.local and vendor", COMPANY, {}, local, ["openai"], vendor="openai", refusal=OVERRIDE),
        Way("openai, Azure", COMPANY, azure, {}, ["azure"]),
        Way("openai, Azure and vendor", COMPANY, azure, {}, ["azure"], vendor="openai", refusal=OVERRIDE),
        Way("openai, ignored proxy", OPENAI, proxy, {}, ["openai"], vendor="openai", refusal="may or may not use it"),
        Way("openai, exempt", OPENAI, proxy | {"NO_PROXY": "api.openai.com"}, {}, ["openai"], vendor="openai"),
        Way("AI SDK, Anthropic", f"{ANTHROPIC}/v1/", {}, {}, ["ai:anthropic"], vendor="anthropic"),
        Way("AI SDK, Anthropic exported", f"{ANTHROPIC}/v1/", {"ANTHROPIC_BASE_URL": ANTHROPIC}, {}, ["ai:anthropic"]),
        Way("AI SDK, exported", f"{COMPANY}/messages", {"ANTHROPIC_BASE_URL": COMPANY}, {}, ["ai:anthropic"]),
        Way("AI SDK, .env.local", COMPANY, {}, local, ["ai:anthropic"], vendor="anthropic", refusal=OVERRIDE),
        Way("AI SDK, OpenAI", OPENAI, {}, {}, ["ai:openai"], vendor="openai"),
        Way("AI SDK, Google", GOOGLE, {}, {}, ["ai:google"], vendor="google", is_recorded=False),
    ]
    return Program(["node", HERE / "programs/ask.cjs"], KEYS | {"NODE_PATH": MODULES}, ways, changes_itself=BROTLI)


PROGRAMS = {
    make.__name__: make() for make in [claude_code, codex, gemini, opencode, python_sdks, litellm, javascript_sdks]
}
