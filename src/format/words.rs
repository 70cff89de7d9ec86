//! The closed sets of words that rows use as values.

/// Defines an enum whose variants stand in rows, and in in-flight files, as the given words.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum $name { $(#[serde(rename = $word)] $variant,)* }

        impl $name {
            #[allow(dead_code, reason = "not every set is counted")]
            pub const COUNT: usize = [$($word),*].len();

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            #[allow(dead_code, reason = "some sets are only read through serde")]
            pub fn from_word(word: &[u8]) -> Option<Self> {
                $(if word == $word.as_bytes() { return Some(Self::$variant); })*
                None
            }
        }
    };
}

words! {
    /// What a row is about: its `evt`.
    Event {
        ToolCall = "tool_call",
        SessionBegin = "session_begin",
        McpInitialize = "mcp_initialize",
        ToolsList = "tools_list",
        ToolOutcome = "tool_outcome",
        McpRequest = "mcp_request",
        LedgerNotice = "ledger_notice",
        SessionEnd = "session_end",
        UserPrompt = "user_prompt",
        Erasure = "erasure",
        SegmentBegin = "segment_begin",
        Prune = "prune",
        ModelCall = "model_call",
        ToolProposed = "tool_proposed",
        ToolResult = "tool_result",
        ConfigChange = "config_change",
        AgentReply = "agent_reply",
        HarnessMessage = "harness_message",
        TurnChanges = "turn_changes",
        Roster = "roster",
    }
}

words! {
    /// Where the traffic was met.
    Seam {
        Stdio = "mcp-stdio",
        Http = "mcp-http",
        Hook = "harness-hook",
        Gateway = "model-gateway",
    }
}

words! {
    /// The wire format of a `model_call`.
    Api {
        Anthropic = "anthropic",
        Responses = "responses",
        Chat = "chat",
        Gemini = "gemini",
    }
}

words! {
    /// How a request ended.
    Status {
        Ok = "ok",
        Error = "error",
        Unanswered = "unanswered",
        Cancelled = "cancelled",
        InputRequired = "input_required",
        Task = "task",
        // The call returned, and its harness does not say whether it succeeded.
        Unknown = "unknown",
        // No ledger has this one. Readers give it to a call that they find in the in-flight file of a running session.
        Open = "open",
    }
}

words! {
    /// The trouble that a `ledger_notice` declares: its `kind`.
    Notice {
        TornLine = "torn_line",
        RowsUnlogged = "rows_unlogged",
        LedgerReplaced = "ledger_replaced",
        OversizeFrames = "oversize_frames_unlogged",
        UnparsedClientFrames = "unparsed_client_frames",
        Forgotten = "forgotten",
        PayloadsUnstored = "payloads_unstored",
        Diverted = "diverted",
        LogLost = "log_lost",
        LossAcknowledged = "loss_acknowledged",
    }
}

words! {
    /// How a call came to have a `tool_outcome`.
    Via {
        Task = "task",
        Late = "late",
    }
}

words! {
    /// Why a session ended.
    EndReason {
        ChildExit = "child_exit",
        SpawnFailed = "spawn_failed",
        Signal = "signal",
        RecorderKilled = "recorder_killed",
        FailClosed = "fail_closed",
        HarnessEnd = "harness_end",
        HarnessRestart = "harness_restart",
        Abandoned = "abandoned",
        HarnessIdle = "harness_idle",
        EventLost = "event_lost",
        ClientClosed = "client_closed",
    }
}

words! {
    /// What a `prune` row declares expired.
    PruneScope {
        Segments = "segments",
        Payloads = "payloads",
    }
}

words! {
    /// What happened to a file.
    Change {
        Created = "created",
        Modified = "modified",
        Deleted = "deleted",
    }
}

words! {
    /// What `--changes` compared for a call or a turn, or else why some of its changes may be unknown.
    Compared {
        WorkTree = "work_tree",
        NamedFiles = "named_files",
        FilesElsewhere = "files_elsewhere",
        NoWorkTree = "no_work_tree",
        NoDirectory = "no_directory",
        OverBudget = "over_budget",
        NoStart = "no_start",
        NoEnd = "no_end",
        OpenTooLong = "open_too_long",
        NoSnapshot = "no_snapshot",
    }
}

impl Compared {
    pub fn is_gap(self) -> bool {
        !matches!(self, Self::WorkTree | Self::NamedFiles | Self::FilesElsewhere)
    }
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Error | Self::Unanswered)
    }
}

impl Event {
    pub fn is_about_tool(self) -> bool {
        matches!(self, Self::ToolCall | Self::ToolOutcome | Self::ToolProposed | Self::ToolResult)
    }

    /// Whether the row is about a request that crossed the seam, rather than about a session or the ledger.
    pub fn is_traffic(self) -> bool {
        self.is_about_tool() || matches!(self, Self::McpRequest | Self::ModelCall)
    }

    /// Whether the row is something that the user, the agent or its harness said.
    pub fn is_message(self) -> bool {
        matches!(self, Self::UserPrompt | Self::AgentReply | Self::HarnessMessage)
    }

    /// Whether the row is a tool call or another request. An outcome that stands without its call is neither.
    pub fn is_request(self) -> bool {
        matches!(self, Self::ToolCall | Self::McpRequest)
    }
}
