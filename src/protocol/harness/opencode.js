// Reports opencode's prompts, tool calls and replies to arcaeon-adapter. `arcaeon-adapter wrap opencode --hooks` writes this
// file, and `arcaeon-adapter unwrap opencode` removes it.
import { spawnSync } from "node:child_process";

const COMMAND = ["arcaeon-adapter", "hook", "opencode"];

export const ArcaeonAdapter = async ({ directory } = {}) => {
  const parents = new Map(); // A subagent's session, to the session that started it.
  const turns = new Map(); // A session, to what its latest message says of the turn.
  const replies = new Map(); // A session, to the id of the agent's latest message and its texts by their ids.
  const openCalls = new Set();
  const conversations = new Set();

  const conversationOf = (session) => (parents.has(session) ? conversationOf(parents.get(session)) : session);
  const keyOf = (call) => `${call.sessionID} ${call.callID}`;

  // The hook's exit code, or null if it has none. It waits for the hook, so that events arrive in order, and it never throws.
  const report = (name, session, members) => {
    try {
      const event = { hook_event_name: name, session_id: conversationOf(session), ...turns.get(session), ...members };
      event.cwd = directory;
      if (parents.has(session)) event.agent_id = session;
      conversations.add(event.session_id);
      const options = { input: JSON.stringify(event), stdio: ["pipe", "ignore", "ignore"], timeout: 10_000 };
      return spawnSync(COMMAND[0], COMMAND.slice(1), { ...options, windowsHide: true }).status;
    } catch {
      return null;
    }
  };

  const reportCall = (name, call, input, members) =>
    report(name, call.sessionID, { tool_use_id: call.callID, tool_name: call.tool, tool_input: input, ...members });

  // A tool that throws gets no `tool.execute.after`. Only its part of the message shows how it ended.
  const onToolPart = (part) => {
    const { status, input, error, output, metadata } = part.state ?? {};
    if (status === "pending") openCalls.add(keyOf(part));
    if (status === "error" && openCalls.delete(keyOf(part))) reportCall("tool.error", part, input, { error });
    if (status === "completed" && openCalls.delete(keyOf(part))) {
      reportCall("tool.execute.after", part, input, { tool_response: { output, metadata } });
    }
  };

  // The user's text has no time, and the agent's gets its end once it is whole.
  const onTextPart = ({ sessionID, messageID, id, text, time, synthetic }) => {
    if (!time?.end || synthetic) return;
    if (replies.get(sessionID)?.messageID !== messageID) replies.set(sessionID, { messageID, texts: new Map() });
    replies.get(sessionID).texts.set(id, text);
  };

  const onIdle = (session) => {
    const texts = [...(replies.get(session)?.texts.values() ?? [])];
    replies.delete(session);
    report("session.idle", session, { last_assistant_message: texts.join("\n") });
  };

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      turns.set(sessionID, { turn_id: message?.id, model: message?.model?.modelID, agent_type: message?.agent });
      const texts = (parts ?? []).filter((part) => part.type === "text" && !part.synthetic);
      report("chat.message", sessionID, { prompt: texts.map((part) => part.text).join("\n") });
    },
    "tool.execute.before": async (call, { args }) => {
      openCalls.add(keyOf(call));
      const code = reportCall("tool.execute.before", call, args);
      // The hook answers 2 to block, which its settings file may ask for too.
      if (code === 2 || (code !== 0 && COMMAND.includes("--fail-closed"))) {
        throw new Error("arcaeon-adapter could not record this call, and --fail-closed is set");
      }
    },
    "tool.execute.after": async (call, result) => {
      openCalls.delete(keyOf(call));
      reportCall("tool.execute.after", call, call.args, { tool_response: result });
    },
    event: async ({ event }) => {
      const { info, part, sessionID, error } = event.properties ?? {};
      if (/^session\.(created|updated)$/.test(event.type) && info?.parentID) parents.set(info.id, info.parentID);
      if (event.type === "message.part.updated" && part?.type === "tool") onToolPart(part);
      if (event.type === "message.part.updated" && part?.type === "text") onTextPart(part);
      if (event.type === "session.idle") onIdle(sessionID);
      if (event.type === "session.error" && error?.name === "MessageAbortedError") report("session.aborted", sessionID);
    },
    dispose: async () => {
      for (const conversation of [...conversations]) report("dispose", conversation);
    },
  };
};
