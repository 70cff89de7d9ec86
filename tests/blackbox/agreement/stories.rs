//! Tells conversations as a hook, a proxy and a gateway would have recorded them.

use super::world::*;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harness {
    /// Its ids are distinctive, and reach the server.
    Claude,
    /// Claude Code with a model whose ids are `call_0`, `call_1` and so on, again in each turn.
    CountingClaude,
    /// It has no ids, and names no conversation to its model.
    Gemini,
    /// Only the calls of its scripts take their ids to the server.
    Codex,
}

/// One thing that happens in a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    BuiltIn,
    Mcp,
    /// The server answers with a task, which ends this many milliseconds later.
    Task(i64),
    /// The task's end is seen by another process of the server.
    ForeignTask,
    /// The client cancels the call, and the server answers all the same.
    Cancelled,
    /// The server asks for input once.
    Rounds,
    /// The hook learns of the call's end only after the turn's.
    LateEnd,
    Denied,
    Unrecorded,
    Unproposed,
    /// The call waits for permission for three days, and ends in another session of its conversation.
    Weekend {
        is_mcp: bool,
    },
    /// The clock is set by this many milliseconds after the hook has seen the call begin.
    ClockJump(i64),
    Script,
}

pub struct Story<'a> {
    pub world: &'a mut World,
    pub now: Moment,
    pub conversation: String,
    pub is_crowded: bool,
    machine: String,
    harness: Harness,
    hook: usize,
    proxy: usize,
    gateway: Option<usize>,
    turn: Option<String>,
    calls_in_turn: u64,
    /// The exchange that the model has yet to answer, and the new prompt in it.
    exchange: Option<(u64, Moment)>,
    prompt: Option<Value>,
}

impl World {
    pub fn gateway(&mut self, machine: &str, time: i64) -> usize {
        self.open(machine, Moment::at(time), json!({"seam": GATEWAY, "server": "model"}))
    }

    pub fn story(&mut self, machine: &str, harness: Harness, time: i64, gateway: Option<usize>) -> Story<'_> {
        let (now, conversation) = (Moment::at(time), self.uuid());
        let server = match harness {
            Harness::Claude | Harness::CountingClaude => "claude-code",
            Harness::Gemini => "gemini",
            Harness::Codex => "codex",
        };
        let hook = json!({
            "seam": HOOK, "server": server, "harness_session_digest": digest(&json!(conversation)),
            "authority": {"principal": format!("user-{}", short(&conversation))},
        });
        let authority = self.rng.bool().then(|| json!({"principal": machine}));
        Story {
            hook: self.open(machine, now, hook),
            proxy: self.open(machine, now, json!({"seam": PROXY, "server": "shop", "authority": authority})),
            world: self,
            now,
            conversation,
            is_crowded: false,
            machine: machine.into(),
            harness,
            gateway,
            turn: None,
            calls_in_turn: 0,
            exchange: None,
            prompt: None,
        }
    }
}

impl Story<'_> {
    /// A prompt, these steps, and the model's last words.
    pub fn turn(&mut self, steps: &[Step]) -> &mut Self {
        self.turn = (self.harness != Harness::Gemini).then(|| self.world.uuid());
        self.calls_in_turn = 0;
        self.prompt =
            Some(json!(format!("Do job {}.", self.world.next(format!("prompts of {}", self.machine)))));
        let now = self.tick();
        self.add(self.hook, "user_prompt", now, json!({"prompt": self.prompt, "turn_id": self.turn}));
        steps.iter().for_each(|&step| self.step(step));
        self.answer(0);
        self
    }

    fn tick(&mut self) -> Moment {
        self.now = self.now.plus(self.world.rng.i64(5..500));
        self.now
    }

    /// Writes a row a moment from now.
    fn add(&mut self, session: usize, evt: &str, began: Moment, fields: Value) -> RowId {
        let now = self.tick();
        self.add_at(session, evt, began, now, fields)
    }

    fn add_at(
        &mut self,
        session: usize,
        evt: &str,
        began: Moment,
        written: Moment,
        mut fields: Value,
    ) -> RowId {
        if evt == "tool_call" {
            fields["call"] = self.world.next(format!("calls of {session}")).into();
            fields["ms"] = (written.time - began.time).into();
        }
        let row = self.world.add(session, evt, (evt != "tool_outcome").then_some(began), written, fields);
        self.world.rows[row].owner = Some(self.conversation.clone());
        row
    }

    fn at_gateway(&mut self, evt: &str, fields: Value) -> Option<RowId> {
        let (gateway, now) = (self.gateway?, self.tick());
        let (exchange, began) =
            *self.exchange.get_or_insert_with(|| (self.world.next(format!("exchanges of {gateway}")), now));
        let common = json!({
            "exchange": exchange, "model": "m", "turn_id": self.turn.as_ref().filter(|_| self.harness == Harness::Codex),
            "harness_session_digest": (self.harness != Harness::Gemini).then(|| digest(&json!(self.conversation))),
        });
        let began = if evt == "tool_proposed" { now } else { began };
        Some(self.add_at(gateway, evt, began, now, merged(common, fields)))
    }

    /// The model ends its exchange.
    fn answer(&mut self, proposals: u64) {
        let fields =
            json!({"api": "chat", "status": "ok", "proposals": proposals, "prompt": self.prompt.take()});
        self.at_gateway("model_call", fields);
        self.exchange = None;
    }

    fn propose(&mut self, call: &Value) -> Option<RowId> {
        let number = self.world.next(format!("proposals of {}", self.gateway?));
        let row = self.at_gateway("tool_proposed", merged(call.clone(), json!({"proposal": number})));
        self.answer(1);
        row
    }

    fn tell_model(&mut self, proposal: Option<RowId>, status: &str) -> Option<RowId> {
        let proposed = &self.world.rows[proposal?].fields;
        let fields = json!({
            "proposal": proposed["proposal"], "tool": proposed["tool"], "tool_use_id": proposed["tool_use_id"],
            "status": status, "result": "told",
        });
        self.at_gateway("tool_result", fields)
    }

    /// A call as its harness names it. Each machine's calls have the same arguments, one after the other.
    fn call(&mut self, tool: &str) -> Value {
        let id = match self.harness {
            Harness::Claude | Harness::Codex => Some(format!("toolu_{:024x}z", self.world.rng.u64(..))),
            Harness::CountingClaude => Some(format!("call_{}", self.calls_in_turn)),
            Harness::Gemini => None,
        };
        self.calls_in_turn += 1;
        let number = self.world.next(format!("arguments of {}", self.machine));
        json!({"tool": tool, "tool_use_id": id, "args": {"n": number}})
    }

    /// A call of one of the server's tools, as its harness names it and as the server gets it.
    fn mcp_call(&mut self) -> [Value; 2] {
        let tool = ["search", "refund"][self.world.rng.usize(..2)];
        let is_gemini = self.harness == Harness::Gemini;
        let call =
            self.call(&if is_gemini { format!("mcp_shop_{tool}") } else { format!("mcp__shop__{tool}") });
        let id = if self.harness == Harness::Codex { &Value::Null } else { &call["tool_use_id"] };
        [call.clone(), json!({"tool": tool, "tool_use_id": id, "args": call["args"]})]
    }

    fn hooked(&mut self, began: Moment, call: &Value, end: Value) -> RowId {
        let pairing = (self.harness == Harness::Gemini).then_some("inferred");
        let call = merged(call.clone(), json!({"turn_id": self.turn, "pairing": pairing}));
        self.add(self.hook, "tool_call", began, merged(call, end))
    }

    fn proxied(&mut self, call: &Value, end: Value) -> RowId {
        let began = self.tick();
        self.add(self.proxy, "tool_call", began, merged(call.clone(), end))
    }

    /// A later row that tells how a call ended.
    fn outcome(&mut self, call: RowId, delay: i64, via: &str, status: &str) -> RowId {
        let Row { session, fields, .. } = &self.world.rows[call];
        let end = json!({"call": fields["call"], "tool": fields["tool"], "task": fields["task"], "via": via});
        self.add_at(*session, "tool_outcome", self.now, self.now.plus(delay), merged(end, ended(status)))
    }

    /// Notes that these rows are one action. The first stands for it.
    fn note(&mut self, step: Step, rows: &[Option<RowId>], status: &str, class: Option<&str>) {
        let mut rows = Vec::from_iter(rows.iter().flatten().copied());
        let Some(&lead) = rows.first() else { return };
        let principal = |&row: &RowId| self.world.rows[row].fields["authority"]["principal"].as_str();
        let principal = rows.iter().find_map(principal).map(String::from);
        rows.sort_unstable();
        let truth = Truth {
            action: Action {
                rows,
                status: Some(status.into()),
                class: class.filter(|_| self.gateway.is_some()).map(String::from),
                conversation: Some(short(&self.conversation)),
                principal,
            },
            step,
            lacks_proxy_id: self.world.text(lead, "seam") == PROXY
                && self.world.text(lead, "tool_use_id").len() < 20,
            lacks_any_id: self.harness == Harness::Gemini,
            is_crowded: self.is_crowded,
        };
        self.world.truths.insert(lead, truth);
    }

    fn step(&mut self, step: Step) {
        let status = if self.world.rng.u8(..4) == 0 { "error" } else { "ok" };
        match step {
            Step::BuiltIn | Step::LateEnd | Step::Denied | Step::Weekend { is_mcp: false } => {
                self.built_in(step, status)
            }
            Step::Unrecorded => {
                let call = self.call("Hidden");
                let rows = self.propose(&call);
                let rows = [rows, self.tell_model(rows, "ok")];
                self.note(step, &rows, "ok", Some("unrecorded"));
            }
            Step::Unproposed => {
                self.answer(0);
                let (call, began) = (self.call("Injected"), self.tick());
                let hook = self.hooked(began, &call, ended(status));
                self.note(step, &[Some(hook)], status, Some("unproposed"));
            }
            Step::Script => self.script(status),
            _ => self.mcp(step, status),
        }
    }

    fn built_in(&mut self, step: Step, mut status: &str) {
        let call = self.call("Edit");
        let (proposal, began) = (self.propose(&call), self.tick());
        let (hook, end) = match step {
            Step::LateEnd => {
                let hook =
                    self.hooked(began, &call, json!({"status": "unanswered", "reason": "no_end_event"}));
                (hook, Some(self.outcome(hook, 3000, "late", status)))
            }
            Step::Denied => {
                status = "cancelled";
                (self.hooked(began, &call, json!({"status": status, "reason": "permission_denied"})), None)
            }
            Step::Weekend { .. } => {
                (self.wait_three_days(began, &call), Some(self.hooked(self.now, &call, ended(status))))
            }
            _ => (self.hooked(began, &call, ended(status)), None),
        };
        let result = self.tell_model(proposal, if status == "ok" { "ok" } else { "error" });
        let class = if step == Step::Denied { "refused" } else { "matched" };
        self.note(step, &[Some(hook), end, proposal, result], status, Some(class));
    }

    /// Returns the row of the call that its session's end cuts off.
    fn wait_three_days(&mut self, began: Moment, call: &Value) -> RowId {
        self.now = self.now.plus(DAY);
        let row =
            self.hooked(began, call, json!({"status": "unanswered", "reason": "session_ended:harness_end"}));
        self.now = self.now.plus(2 * DAY);
        self.hook = self.world.open(&self.machine, self.now, self.world.sessions[self.hook].common.clone());
        row
    }

    fn mcp(&mut self, step: Step, status: &str) {
        let [call, at_server] = self.mcp_call();
        let (proposal, mut began) = (self.propose(&call), self.tick());
        let task = json!({"status": "task", "task": self.world.uuid(), "result": "a handle"});
        // The row that stands for the call and one more of it, the call's status, and the status that its hook sees.
        let (proxy, other, status, hooks) = match step {
            Step::Task(delay) => {
                let proxy = self.proxied(&at_server, task);
                (proxy, Some(self.outcome(proxy, delay, "task", status)), status, "ok")
            }
            Step::ForeignTask => {
                let end = merged(json!({"via": "task", "task": task["task"]}), ended(status));
                let (proxy, later) = (self.proxied(&at_server, task), self.now.plus(60_000));
                let next = self.world.open(&self.machine, later, json!({"seam": PROXY, "server": "shop"}));
                (proxy, Some(self.add_at(next, "tool_outcome", later, later, end)), status, "ok")
            }
            Step::Cancelled => {
                let proxy = self.proxied(&at_server, json!({"status": "cancelled"}));
                (proxy, Some(self.outcome(proxy, 4000, "late", status)), "cancelled", "cancelled")
            }
            Step::Rounds => {
                let first = self.proxied(&at_server, ended("input_required"));
                let previous = json!({"round": 2, "previous_call": self.world.rows[first].fields["call"], "link": "state"});
                let second = self.proxied(&at_server, merged(previous, ended(status)));
                self.note(step, &[Some(second)], status, None);
                (first, None, "input_required", status)
            }
            Step::Weekend { .. } => {
                let cut_off = self.wait_three_days(began, &call);
                began = self.now;
                (self.proxied(&at_server, ended(status)), Some(cut_off), status, status)
            }
            _ => {
                self.now.skew += if let Step::ClockJump(by) = step { by } else { 0 };
                (self.proxied(&at_server, ended(status)), None, status, status)
            }
        };
        let hook = self.hooked(began, &call, ended(hooks));
        let result = self.tell_model(proposal, if hooks == "ok" { "ok" } else { "error" });
        self.note(step, &[Some(proxy), Some(hook), other, proposal, result], status, Some("matched"));
        if matches!(step, Step::Rounds) {
            let principal = self.world.truths[&proxy].action.principal.clone();
            self.world.truths.get_mut(&(proxy + 1)).unwrap().action.principal = principal;
        }
    }

    /// The model proposes one script, which edits a file and calls the server.
    fn script(&mut self, status: &str) {
        let item = json!({"item_id": self.world.uuid()});
        let script = merged(self.call("exec"), item.clone());
        let proposal = self.propose(&script);
        let ids = [0; 2].map(|_| json!({"tool_use_id": format!("exec-{}", self.world.uuid())}));
        let (edit, began) = (merged(self.call("Edit"), ids[0].clone()), self.tick());
        let hook = self.hooked(began, &edit, ended("ok"));
        self.note(Step::Script, &[Some(hook)], "ok", Some("matched"));
        let ([call, at_server], began) =
            (self.mcp_call().map(|call| merged(call, ids[1].clone())), self.tick());
        let rows =
            [self.proxied(&merged(at_server, item), ended(status)), self.hooked(began, &call, ended(status))];
        self.note(Step::Script, &rows.map(Some), status, Some("matched"));
        let result = self.tell_model(proposal, "ok");
        self.note(Step::Script, &[proposal, result], "ok", None);
    }
}

fn ended(status: &str) -> Value {
    json!({"status": status, "result": status})
}
