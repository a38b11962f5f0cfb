// The tool loop. A session ends well only when the model calls `finish`. Silence, prose and cut-off
// replies are asked about once and are then errors, so that they never pass for a clean review.

import { HostError, change, model, task } from "./host.ts";
import { type Tool, readDiff, readFile, reportFinding, search } from "./tools.ts";
import type { Reply, ToolCall } from "./types.ts";

export interface Session {
  system: string;
  opening: string;
  tools: Tool[];
  /** Puts the assigned diffs before the opening message. */
  showChange?: boolean;
  turns?: number;
}

const AS_JSON =
  'You cannot call tools here. Answer only with {"calls": [{"name": TOOL, "arguments": {...}}]}, and you will be told the results. The tools: ';

const finish: Tool = {
  name: "finish",
  description: "End your work. It can share a turn with your last other calls.",
  parameters: { summary: { type: "string" } },
  run: () => "",
};

function offer({ name, description, parameters }: Tool) {
  const properties = Object.fromEntries(
    Object.entries(parameters).map(([key, schema]) => [key, { ...schema, optional: undefined }]),
  );
  const required = Object.keys(parameters).filter((key) => !parameters[key].optional);
  return {
    name,
    description,
    schema: JSON.stringify({ type: "object", properties, required, additionalProperties: false }),
  };
}

function parsed(text: string): Record<string, unknown> {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

function callsIn({ text, complete }: Reply): ToolCall[] {
  const { calls } = parsed(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1));
  return complete && Array.isArray(calls)
    ? calls.map((call) => ({ id: "", name: call?.name, arguments: JSON.stringify(call?.arguments) }))
    : [];
}

function perform(tools: Tool[], call: ToolCall, othersFailed: boolean): string {
  const [tool, values] = [tools.find(({ name }) => name === call.name), parsed(call.arguments)];
  if (!tool) throw new HostError(`there is no tool \`${call.name}\``);
  if (tool === finish && othersFailed)
    throw new HostError("another call in this turn failed; mend or abandon it, then finish");
  for (const [key, parameter] of Object.entries(tool.parameters)) {
    const value = values[key];
    const fits =
      parameter.type === "integer"
        ? Number.isInteger(value)
        : typeof value === parameter.type && (parameter.enum?.includes(value as string) ?? true);
    if (!fits && !(parameter.optional && (value ?? null) === null))
      throw new HostError(`\`${key}\` must be given, as ${parameter.enum?.join(" or ") ?? parameter.type}`);
  }
  task.status(tool.name);
  return tool.run(values as never);
}

function converse({ system, opening, tools: own, showChange, turns = 20 }: Session, isNative: boolean): void {
  const [conversation, tools] = [model.open(), [...own, finish]];
  conversation.instruct(system);
  if (showChange) conversation.showChange();
  conversation.say(opening);
  if (isNative) tools.forEach((tool) => conversation.offerTool(offer(tool)));
  else conversation.say(AS_JSON + JSON.stringify(tools.map(offer)));
  for (let [turn, askedAgain] = [0, false]; turn < turns; turn++) {
    const reply = conversation.send();
    const calls = isNative ? reply.calls : callsIn(reply);
    if (calls.length === 0 && askedAgain) throw new HostError("the model called no tool, though it was asked again");
    askedAgain = calls.length === 0;
    if (askedAgain) conversation.say("Nothing in that reply counts. Call tools, and then `finish`.");
    let anyFailed = false;
    for (const call of calls.sort((a, b) => Number(a.name === finish.name) - Number(b.name === finish.name))) {
      let text: string;
      let failed = false;
      try {
        text = perform(tools, call, anyFailed);
      } catch (error) {
        if (!(error instanceof HostError) || error.kind === "exhausted") throw error;
        [text, failed, anyFailed] = [error.message, true, true];
      }
      if (call.name === finish.name && !failed) return;
      if (isNative) conversation.answer(call.id, text, failed);
      else conversation.say(`${call.name}: ${text}`);
    }
  }
  throw new HostError(`the model did not finish in ${turns} turns`);
}

/** Has a model work with tools until it is done. One that takes no tools writes its calls as JSON. */
export function runSession(session: Session): void {
  try {
    converse(session, true);
  } catch (error) {
    if ((error as HostError).kind !== "unsupported") throw error;
    converse(session, false);
  }
}

/** Has a model review the assigned files as `brief` says, if a model is in use. */
export function withBrief(brief: string, ...more: Tool[]): void {
  if (!change.files().some((file) => file.assigned) || !model.inUse()) return;
  const opening = `${brief.trim()}\n\nThis change's tier is ${task.input("tier")}.`;
  runSession({
    system: task.input("reviewer-prompt") ?? "",
    opening,
    tools: [readFile, readDiff, search, reportFinding, ...more],
    showChange: true,
  });
}
