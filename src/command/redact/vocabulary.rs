//! The words that are common in servers' command lines. A word that is missing here hides more, and leaks nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::names::ABOUT_WORDS;
use super::text::has;

/// An option or a variable whose name ends in one of these, or in their plural, has a setting as its value.
const SETTINGS: &str = "account add addr address agent app arch base bind branch browser bucket capability caps catalog \
    category channel class classpath cluster collection command commit config configuration container context cp \
    currency cwd database dataset db dbname delay deployment depth device directory distribution driver email \
    embedding encoding engine entrypoint environment exclude extension feature filter folder framework from graph group \
    height home hostname id image include index instance interval jar keyspace label lang language level library listen \
    locale location log memory model module mount ms namespace network org organization origin output owner package \
    pattern platform plugin policy prebuilt preset profile project protocol publish python pythonpath ref region \
    registry repo repository resource retries rev revision role root runtime schema script seconds service sha shell \
    site space stage subscription table tag target team tenant theme timezone tokens tool toolset topic transport tz \
    uid vault version viewport volume warehouse width with workdir workspace zone";

/// How the names of hosts end.
const DOMAINS: &str = "ai app au biz ca ch cloud cn co com corp de dev edu eu example fr gov in info internal io jp \
    lan local localhost me ms net nl org run se sh site so svc tech test tools uk us xyz";

/// How the names of files end.
const EXTENSIONS: &str = "bat cfg cjs cmd conf config crt cs csproj csv db dll duckdb env exe fsproj git go gz html \
    ini jar java js json jsonl jsx kts lock log md mjs mts parquet pem php pl properties ps1 py rb rs sh sln sock sql \
    sqlite sqlite3 toml ts tsx txt wasm whl xlsx xml yaml yml zip";

/// Words that say little by themselves: tools, places, stages, and the parts of options and identifiers.
const TERMS: &str = "a accept access all allow alpha alpine amd an analytics and api apis application \
    applications arm assistant auto aws azure backend bash beta bin bookworm bot bridge build bullseye by bypass \
    central chrome ci cli client code compose connect connection core custom darwin data debug default demo deploy \
    desktop development disable dist doc docker document dotnet download east ed25519 edge enable encrypt error europe execution \
    false fetch first for frontend full gateway gcp get github gitlab google gpt head headless http https hub info \
    init initial insecure integrated interactive ip ipv is issue java jdk json jsr k8s kube latest lib linux list live \
    llama load logo lts main max mcp min mini mnt mongo mongodb my mysql neo4j new next no node non north npm oauth \
    of off on only openapi opt options or pg plain pod postgres postgresql prod production program proxy public pull \
    python3 qa query rc read readonly redis release remote request ro rw sandbox sdk search security set shared slim \
    snapshot south src srv sse ssh ssl stable staging start stdio streamable strict sync system temp tls tmp to \
    trace true trust ubuntu up update usr utc utf var venv verbose warn warning web west win window work write x";

static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    [SETTINGS, ABOUT_WORDS, DOMAINS, EXTENSIONS, TERMS].iter().flat_map(|list| list.split(' ')).collect()
});

pub fn is_known(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    KNOWN.contains(&*word) || word.strip_suffix('s').is_some_and(|singular| KNOWN.contains(singular))
}

pub fn is_setting(word: &str) -> bool {
    let mut forms = [word].into_iter().chain(word.strip_suffix(['s', 'S']));
    forms.any(|form| has(SETTINGS, form) || has(ABOUT_WORDS, form)) || word.ends_with("mode")
}

pub fn is_domain(word: &str) -> bool {
    has(DOMAINS, word)
}

pub fn is_extension(word: &str) -> bool {
    has(EXTENSIONS, word)
}
