// `node:test`.

import { mock } from "node:test";

import { assert } from "./assertions.ts";
import { clock } from "./clock.ts";
import { Group, type Hook, Running, type Test, state, withCallback } from "./tree.ts";

type Body = (...values: never[]) => unknown;
interface Options {
  skip?: unknown;
  todo?: unknown;
  plan?: number;
}

const timers = {
  enable: (options?: { now?: number }) => clock.useFakeTimers({ now: options?.now ?? 0 }),
  tick: (span = 1) => clock.advance(span),
  setTime: clock.setSystemTime,
  reset: clock.useRealTimers,
};
const mocks = new Proxy(mock, {
  get: (target, key) => {
    const value: unknown = key === "timers" ? timers : Reflect.get(target, key);
    return typeof value === "function" ? value.bind(target) : value;
  },
});

/** Node takes a name, options and a function, each of them optional. */
function parse(values: unknown[], more: Options): Test & { body?: Body; plan?: number } {
  const body = values.find((value) => typeof value === "function") as Body | undefined;
  const options: Options = { ...(values.find((value) => value && typeof value === "object") ?? {}), ...more };
  const name = typeof values[0] === "string" ? values[0] : body?.name || "<anonymous>";
  return { name, body, plan: options.plan, skip: Boolean(options.skip || options.todo) };
}

const subtesters = new WeakMap<Running, (...values: unknown[]) => Promise<void>>();

async function perform(running: Running, body?: Body, planned?: number): Promise<void> {
  const each: Record<string, Body[]> = { beforeEach: [], afterEach: [] };
  let [counted, queue] = [0, Promise.resolve()];
  const subtest = (...values: unknown[]) => {
    const test = parse(values, {});
    counted++;
    queue = queue.then(async () => {
      if (test.skip) return;
      const part = (state.running = new Running([...running.names, test.name]));
      for (const hook of each.beforeEach) await part.attempt(() => withCallback(hook, context, [context]));
      await part.attempt(() => perform(part, test.body, test.plan));
      await part.finish();
      for (const hook of each.afterEach) await part.attempt(() => withCallback(hook, context, [context]));
      state.running = running;
      if (part.errors.length > 0 && !part.skipped) {
        running.errors.push(...part.errors);
        running.failedParts.push(part.names.join(" > "), ...part.failedParts);
      }
    });
    running.pending.push(queue);
    return queue;
  };
  subtesters.set(running, subtest);
  const counting = ([name, check]: [string, unknown]) => [
    name,
    (...values: unknown[]): unknown => (counted++, Reflect.apply(check as Body, assert, values)),
  ];
  const context = {
    name: running.names.at(-1),
    fullName: running.names.join(" > "),
    signal: new AbortController().signal,
    assert: Object.fromEntries(
      Object.entries(assert)
        .filter(([name]) => /^[a-z]/.test(name))
        .map(counting),
    ),
    mock: mocks,
    test: subtest,
    plan: (count: number) => void (planned = count),
    skip: () => void (running.skipped = true),
    todo: () => void (running.skipped = true),
    diagnostic() {},
    before: (hook: Body) =>
      void running.pending.push((queue = queue.then(async () => void (await withCallback(hook, context, [context]))))),
    after: (hook: Body) => void running.cleanups.push(() => withCallback(hook, context, [context])),
    beforeEach: (hook: Body) => void each.beforeEach.push(hook),
    afterEach: (hook: Body) => void each.afterEach.push(hook),
  };
  Object.defineProperty(context, "mock", {
    get() {
      running.cleanups.push(() => (mock.reset(), clock.useRealTimers()));
      return mocks;
    },
  });
  if (body) await withCallback(body, context, [context]);
  await queue;
  if (planned !== undefined && planned !== counted && !running.skipped) {
    assert.fail(`plan expected ${planned} assertions but received ${counted}`);
  }
}

function declarer(declare: (test: ReturnType<typeof parse>, values: unknown[]) => unknown) {
  const marked =
    (more: Options) =>
    async (...values: unknown[]) =>
      void (await declare(parse(values, more), [...values, more]));
  // Without --test-only, Node runs every test.
  return Object.assign(marked({}), { only: marked({}), skip: marked({ skip: true }), todo: marked({ todo: true }) });
}

const test = declarer(({ name, skip, body, plan }, values) => {
  const subtest = state.running && subtesters.get(state.running);
  if (subtest) return skip || subtest(...values);
  return state.group.members.push({ name, skip, action: (running) => perform(running, body, plan) });
});
const describe = declarer(({ name, skip, body }) => {
  const action = () => (skip ? undefined : Reflect.apply(body ?? (() => {}), undefined, [{ name }]));
  return state.running ? action() : state.group.members.push(new Group({ name, skip, action }));
});
const hook = (kind: Hook) => (body: Body) =>
  void state.group.hooks[kind].push((running) =>
    withCallback(body, undefined, [{ name: running.names.at(-1), mock: mocks }]),
  );

export const nodeTest = Object.assign(test, {
  test,
  it: test,
  describe,
  suite: describe,
  mock: mocks,
  before: hook("beforeAll"),
  after: hook("afterAll"),
  beforeEach: hook("beforeEach"),
  afterEach: hook("afterEach"),
});
