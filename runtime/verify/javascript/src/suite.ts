// Runs a project's tests, and writes each result to a journal in the format of `journal.rs`.

import { globals, vitestOnly } from "./describe.ts";
import { disk, readText, watcher } from "./files.ts";
import { explain } from "./gaps.ts";
import { installGlobals, keepGlobals } from "./globals.ts";
import { Loader } from "./loader.ts";
import { everyMock, forgetMocks, mocking } from "./mocks.ts";
import { nodeTest } from "./node-test.ts";
import { process, system } from "./process.ts";
import { type Project, ROOT, readProject } from "./project.ts";
import { flavour } from "./snapshots.ts";
import { loop } from "./timers.ts";
import { Group, Running, type Test, collect, describeError, framesOf, state } from "./tree.ts";

interface Plan {
  journal: string;
  nonce: string;
  arguments: string[];
  only: string[] | null;
  done: string[];
}

const MAX_OUTPUT = 4000;
const { stringify } = JSON;
const now = performance.now.bind(performance);

const inProject = (files: Iterable<string>): string[] =>
  [...files].filter((file) => file.startsWith(`${ROOT}/`)).map((file) => file.slice(ROOT.length + 1));

class Journal {
  readonly #plan: Plan;
  readonly #descriptor: number;
  printed = "";

  constructor(plan: Plan) {
    [this.#plan, this.#descriptor] = [plan, disk().openSync(plan.journal, "a")];
  }

  write(event: string, fields: object = {}): void {
    // Without a prototype, no `toJSON` of a test's making applies.
    disk().writeSync(
      this.#descriptor,
      `${this.#plan.nonce}{"${event}":${stringify({ __proto__: null, ...fields })}}\n`,
    );
  }

  result(id: string, errors: unknown[], skipped: boolean, more: object): string {
    const gap = errors.map((error) => explain(error)).find(Boolean);
    const outcome = skipped ? "skipped" : gap ? "unsupported" : errors.length > 0 ? "failed" : "passed";
    const output =
      gap ?? (outcome === "failed" ? `${errors.slice(0, 3).map(describeError).join("\n")}\n${this.printed}` : "");
    this.write("result", { id, outcome, output: output.slice(0, MAX_OUTPUT).toWellFormed(), ...more });
    return outcome;
  }
}

/** Whether the error is no assertion, and came of the test's lines and no others. */
function isOwnFault(error: unknown): boolean {
  const isMistake = error instanceof TypeError || error instanceof ReferenceError;
  return isMistake && (framesOf(error)[0] ?? `${state.file}:`).startsWith(`${state.file}:`);
}

class FileRun {
  readonly #loader = new Loader();
  readonly #opened = new Set<string>();
  readonly #ids = new Map<string, number>();
  readonly #done: Set<string>;
  readonly #file: string;
  readonly #plan: Plan;
  readonly #project: Project;
  readonly #journal: Journal;

  constructor(file: string, plan: Plan, project: Project, journal: Journal) {
    [this.#file, this.#plan, this.#project, this.#journal, this.#done] = [
      file,
      plan,
      project,
      journal,
      new Set(plan.done),
    ];
  }

  async run(): Promise<void> {
    const [root, loading] = [new Group({ name: "" }), new Running([])];
    Object.assign(state, { file: `${ROOT}/${this.#file}`, group: root, running: undefined });
    this.#prepare();
    const restoreGlobals = keepGlobals();
    this.#journal.write("start", { id: this.#file });
    await loading.attempt(async () => {
      for (const file of this.#project.setupFiles) {
        const setup = this.#loader.identify(file, `${ROOT}/package.json`);
        inProject([setup]).forEach((path) => this.#journal.write("helper", { path }));
        await this.#loader.enter(setup);
      }
      await this.#loader.enter(state.file);
      await collect(root);
    });
    // An error between tests belongs to the file.
    loop.onError = (error) => void loading.errors.push(error);
    if (loading.errors.length === 0) {
      this.#journal.write("idle");
      await this.#group([root], root.hasOnly(), [], loading);
    }
    if (loading.errors.length > 0) this.#journal.result(this.#file, loading.errors, false, { loading: true });
    forgetMocks();
    loop.clear();
    restoreGlobals();
  }

  #prepare(): void {
    installGlobals();
    const [loader, environment] = [this.#loader, { NODE_ENV: "test", CI: "true" }];
    flavour.isVitest = this.#project.isVitest;
    process.env = environment;
    process.removeAllListeners();
    watcher.onOpen = (file) => void this.#opened.add(file);
    loader.framework = (name, file) => {
      if (name === "node:test") return nodeTest;
      if (name === "vitest") flavour.isVitest = true;
      if (!["jest", "vitest", "@jest/globals", "mocha"].includes(name)) return undefined;
      const jest = mocking(loader, file, flavour.isVitest);
      return name === "jest" ? jest : { ...globals, ...vitestOnly, jest, vi: jest, vitest: jest };
    };
    const vitest = flavour.isVitest ? { ...vitestOnly, vi: mocking(loader, state.file, true) } : {};
    for (const [name, value] of Object.entries({ ...globals, ...vitest })) {
      Object.defineProperty(globalThis, name, { get: () => value, set() {}, configurable: true });
    }
  }

  /** The id of the next test of that name. */
  #id(names: string[]): string {
    const id = `${this.#file}::${names.join(" > ")}`.toWellFormed();
    const count = (this.#ids.get(id) ?? 0) + 1;
    this.#ids.set(id, count);
    return count === 1 ? id : `${id} #${count}`;
  }

  #wants(id: string): boolean {
    const { only, arguments: given } = this.#plan;
    const pattern = given.includes("-t") ? given[given.indexOf("-t") + 1] : "";
    return (
      !this.#done.has(id) && (!only || only.includes(id) || only.includes(this.#file)) && new RegExp(pattern).test(id)
    );
  }

  async #group(groups: Group[], needsOnly: boolean, inherited: unknown[], file: Running): Promise<void> {
    const [group, setUp] = [groups[groups.length - 1], new Running([])];
    const isSkipped = groups.some(({ test }) => test.skip);
    for (const hook of isSkipped ? [] : group.hooks.beforeAll) await setUp.attempt(hook);
    const errors = [...inherited, ...setUp.errors];
    for (const member of group.members) {
      if (member instanceof Group)
        await this.#group([...groups, member], needsOnly && (!member.test.only || member.hasOnly()), errors, file);
      else
        await this.#test({ ...member, skip: member.skip || isSkipped || (needsOnly && !member.only) }, groups, errors);
    }
    for (const hook of isSkipped ? [] : group.hooks.afterAll) await file.attempt(hook);
  }

  async #test(test: Test, groups: Group[], inherited: unknown[]): Promise<void> {
    const running = new Running([...groups.slice(1).map((group) => group.test.name), test.name]);
    const [id, journal, started] = [this.#id(running.names), this.#journal, now()];
    if (!this.#wants(id)) return;
    if (test.skip || !test.action) return void journal.result(id, [], true, {});
    journal.write("start", { id });
    [state.running, journal.printed] = [running, ""];
    const { clearMocks, resetMocks, mockReset, restoreMocks } = this.#project.settings;
    if (clearMocks) everyMock.clearAllMocks();
    if (resetMocks || mockReset) everyMock.resetAllMocks();
    if (restoreMocks) everyMock.restoreAllMocks();
    running.errors.push(...inherited);
    for (const hook of groups.flatMap((group) => group.hooks.beforeEach)) await running.attempt(hook);
    if (running.errors.length === 0 && !running.skipped) await running.attempt(test.action);
    // A patch may not remove the mark from a test that is expected to fail, but may fix it.
    if (test.fails && running.errors.length > 0) running.skipped = true;
    for (const hook of groups.toReversed().flatMap((group) => group.hooks.afterEach)) await running.attempt(hook);
    await running.finish();
    state.running = undefined;

    const [used, hasFailed] = [inProject([...this.#loader.loaded, ...this.#opened]), running.errors.length > 0];
    const loaded = hasFailed || running.skipped ? [] : used.filter((file) => !credited.has(file));
    loaded.forEach((file) => credited.add(file));
    journal.result(id, running.errors, running.skipped, {
      seconds: (now() - started) / 1000,
      loaded,
      reached: hasFailed && this.#plan.only ? used : [],
      own_fault: running.errors.some(isOwnFault),
      failed_parts: running.failedParts.map((name) => name.toWellFormed()),
    });
  }
}

const credited = new Set<string>();

export async function runSuite(planFile: string): Promise<number> {
  const plan: Plan = JSON.parse(readText(planFile));
  disk().unlinkSync(planFile); // Tests have no business with the nonce.
  const journal = new Journal(plan);
  system.directory = ROOT;
  system.write = (_, text) => void (journal.printed = (journal.printed + text).slice(-MAX_OUTPUT));
  let project;
  try {
    project = readProject();
  } catch (error) {
    journal.result("", [error], false, { loading: true });
    return 2;
  }
  const filters = plan.arguments.filter((word, index) => word !== "-t" && plan.arguments[index - 1] !== "-t");
  for (const file of project.files) {
    const isWanted = !plan.only || plan.only.some((id) => id.split("::")[0] === file);
    if (
      isWanted &&
      !plan.done.includes(file) &&
      (filters.length === 0 || filters.some((part) => file.includes(part)))
    ) {
      await new FileRun(file, plan, project, journal).run();
    }
  }
  journal.write("end", { code: 0 });
  return 0;
}
