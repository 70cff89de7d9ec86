//! The names of a row's fields.

/// Defines `Key` from one list. A new field needs a line in that list, and nothing else here.
macro_rules! keys {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(u16)]
        pub enum Key { $($variant,)* }

        impl Key {
            pub const ALL: &[Key] = &[$(Key::$variant,)*];
            const NAMES: [&str; Key::COUNT] = [$($name,)*];
            const LABELS: [&str; Key::COUNT] = [$(concat!(", \"", $name, "\": "),)*];
        }
    };
}

keys! {
    Evt = "evt",
    Seam = "seam",
    SeamImpl = "seam_impl",
    Session = "session",
    Run = "run",
    Seq = "seq",
    Server = "server",
    Authority = "authority",
    Ts = "ts",
    Chain = "chain",
    RecordRepair = "record_repair",
    AdapterVersion = "adapter_version",
    LedgerBackend = "ledger_backend",
    Command = "command",
    CommandDigest = "command_digest",
    CommandRedactions = "command_redactions",
    Cwd = "cwd",
    Pid = "pid",
    RawPayloads = "raw_payloads",
    FailClosed = "fail_closed",
    LedgerRequested = "ledger_requested",
    Upstream = "upstream",
    HarnessSessionDigest = "harness_session_digest",
    Status = "status",
    ClientInfo = "client_info",
    ServerInfo = "server_info",
    ProtocolVersion = "protocol_version",
    SupportedVersions = "supported_versions",
    ResultDigest = "result_digest",
    Tools = "tools",
    ToolCount = "tool_count",
    ToolsDigest = "tools_digest",
    ToolDigests = "tool_digests",
    FirstPage = "first_page",
    LastPage = "last_page",
    Tool = "tool",
    RpcId = "rpc_id",
    ArgsDigest = "args_digest",
    Reason = "reason",
    Ms = "ms",
    Args = "args",
    Result = "result",
    Call = "call",
    Started = "started",
    Pairing = "pairing",
    Traceparent = "traceparent",
    ToolUseId = "tool_use_id",
    Artefact = "artefact",
    AnswerMayBeUnlogged = "answer_may_be_unlogged",
    RanArgsDigest = "ran_args_digest",
    InputResponsesDigest = "input_responses_digest",
    RequestStateDigest = "request_state_digest",
    Round = "round",
    PreviousCall = "previous_call",
    PreviousRequest = "previous_request",
    Link = "link",
    TaskDigest = "task_digest",
    Via = "via",
    Method = "method",
    From = "from",
    Request = "request",
    Name = "name",
    UriDigest = "uri_digest",
    ParamsDigest = "params_digest",
    Params = "params",
    Kind = "kind",
    Length = "length",
    Lines = "lines",
    Digest = "digest",
    PreviousChain = "previous_chain",
    Count = "count",
    ExitCode = "exit_code",
    Signal = "signal",
    RowsBeforeEnd = "rows_before_end",
    Calls = "calls",
    Error = "error",
    Unanswered = "unanswered",
    OpenTasks = "open_tasks",
    OversizeFramesUnlogged = "oversize_frames_unlogged",
    UnparsedClientFrames = "unparsed_client_frames",
    UnparsedServerFrames = "unparsed_server_frames",
    RowsUnlogged = "rows_unlogged",
    Forgotten = "forgotten",
    TurnId = "turn_id",
    AgentId = "agent_id",
    AgentType = "agent_type",
    Model = "model",
    PermissionMode = "permission_mode",
    PromptDigest = "prompt_digest",
    Prompt = "prompt",
    AllSaved = "all_saved",
    EmptyCursor = "empty_cursor",
    Recovered = "recovered",
    Nonce = "nonce",
    SealedTo = "sealed_to",
    PayloadsUnstored = "payloads_unstored",
    Digests = "digests",
    PolicyPins = "policy_pins",
    Log = "log",
    Segment = "segment",
    FirstIndex = "first_index",
    RowsBefore = "rows_before",
    Edge = "edge",
    PreviousPeriod = "previous_period",
    EarlierPeriod = "earlier_period",
    Expired = "expired",
    Scope = "scope",
    FirstSegment = "first_segment",
    LastSegment = "last_segment",
    Period = "period",
    OlderThan = "older_than",
    Forced = "forced",
    Api = "api",
    Exchange = "exchange",
    Proposal = "proposal",
    Proposals = "proposals",
    Namespace = "namespace",
    ItemId = "item_id",
    Hosted = "hosted",
    Incomplete = "incomplete",
    Unread = "unread",
    StopReason = "stop_reason",
    HttpStatus = "http_status",
    InputTokens = "input_tokens",
    OutputTokens = "output_tokens",
    CacheReadTokens = "cache_read_tokens",
    CacheWriteTokens = "cache_write_tokens",
    ResponseModel = "response_model",
    ResponseId = "response_id",
    RequestDigest = "request_digest",
    ResponseDigest = "response_digest",
    Bridge = "bridge",
    AnsweredBy = "answered_by",
    SettingsFiles = "settings_files",
    Confirmed = "confirmed",
    Source = "source",
    FilePath = "file_path",
    FallbackModel = "fallback_model",
    NeedsApproval = "needs_approval",
    Fetched = "fetched",
    InProgress = "in_progress",
    Directory = "directory",
    Repository = "repository",
    WorkTree = "work_tree",
    Branch = "branch",
    ReplyDigest = "reply_digest",
    Reply = "reply",
    ResumeIdDigest = "resume_id_digest",
    ResumeId = "resume_id",
    Compared = "compared",
    FilesCreated = "files_created",
    FilesModified = "files_modified",
    FilesDeleted = "files_deleted",
    CommitsMade = "commits_made",
    FoldersUnread = "folders_unread",
    ChangesDigest = "changes_digest",
    Changes = "changes",
    Machine = "machine",
    Entry = "entry",
}

impl Key {
    pub const COUNT: usize = Key::ALL.len();

    /// Each key's place in the sorted order that the chain recipe uses: the number of names that sort before it.
    #[allow(long_running_const_eval, reason = "it compares every pair of names")]
    const RANKS: [u16; Key::COUNT] = {
        let mut ranks = [0; Key::COUNT];
        let mut pair = 0;
        while pair < Key::COUNT * Key::COUNT {
            let key = pair / Key::COUNT;
            let other = pair % Key::COUNT;
            ranks[key] += sorts_before(Key::NAMES[other].as_bytes(), Key::NAMES[key].as_bytes()) as u16;
            pair += 1;
        }
        ranks
    };

    /// A hash table of the names, with linear probing. Readers look up every field of every row in it.
    const TABLE: [Option<Key>; SLOTS] = {
        let mut table = [None; SLOTS];
        let mut index = 0;
        while index < Key::COUNT {
            let mut at = slot(Key::NAMES[index].as_bytes());
            while table[at].is_some() {
                at = (at + 1) % SLOTS;
            }
            table[at] = Some(Key::ALL[index]);
            index += 1;
        }
        table
    };

    pub fn name(self) -> &'static str {
        Key::NAMES[self as usize]
    }

    /// What stands before the value in a line: `, "name": `.
    pub fn label(self) -> &'static [u8] {
        Key::LABELS[self as usize].as_bytes()
    }

    pub fn rank(self) -> usize {
        Key::RANKS[self as usize].into()
    }

    pub fn from_name(name: &[u8]) -> Option<Key> {
        if name.is_empty() {
            return None;
        }
        let mut at = slot(name);
        loop {
            let key = Key::TABLE[at]?;
            if key.name().as_bytes() == name {
                return Some(key);
            }
            at = (at + 1) % SLOTS;
        }
    }
}

/// So sparse that a lookup seldom needs a second probe.
const SLOTS: usize = (8 * Key::COUNT).next_power_of_two();

const fn slot(name: &[u8]) -> usize {
    (name[0] as usize * 131 + name[name.len() - 1] as usize * 29 + name.len() * 7) % SLOTS
}

const fn sorts_before(a: &[u8], b: &[u8]) -> bool {
    let mut at = 0;
    while at < a.len() && at < b.len() && a[at] == b[at] {
        at += 1;
    }
    if at < a.len() && at < b.len() { a[at] < b[at] } else { a.len() < b.len() }
}
