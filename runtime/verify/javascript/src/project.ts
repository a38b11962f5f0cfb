// A project's test files, and the parts of its configuration that are followed.

import { rules } from "./esm.ts";
import { disk, kindOf, path, readText } from "./files.ts";
import { absentModule } from "./gaps.ts";
import { Loader } from "./loader.ts";
import { aliases, manifestIn } from "./resolve.ts";

export const ROOT = "/work";

const CODE = /(?<!\.d)\.[cm]?[jt]sx?$/;
const NAMED = /[.](test|spec)\.[^./]+$|(^|\/)__tests__\//;
/** Node and Mocha also run these. */
const PLACED = /[-_]test\.[^./]+$|(^|\/)test(-[^/]*)?\.[^./]+$|(^|\/)test\//;
const NEVER = /(^|\/)(fixtures?|__fixtures__|__mocks__|__snapshots__)\//;

interface Settings {
  setupFiles?: string | string[];
  setupFilesAfterEnv?: string[];
  moduleNameMapper?: Record<string, string | string[]>;
  alias?: Record<string, string>;
  resolve?: Settings;
  test?: Settings;
  clearMocks?: boolean;
  resetMocks?: boolean;
  mockReset?: boolean;
  restoreMocks?: boolean;
}

export interface Project {
  isVitest: boolean;
  files: string[];
  setupFiles: string[];
  settings: Settings;
}

function walk(folder: string): string[] {
  return disk()
    .readdirSync(path.join(ROOT, folder), { withFileTypes: true })
    .filter(({ name }) => name !== "node_modules" && !name.startsWith("."))
    .flatMap((entry) => (entry.isDirectory() ? walk(`${folder}${entry.name}/`) : [folder + entry.name]));
}

function readSettings(file: string): Settings {
  const loader = new Loader();
  const helpers = {
    defineConfig: (given: unknown) => given,
    defineProject: (given: unknown) => given,
    configDefaults: { exclude: [] },
  };
  // Plugins and presets are not followed, so they need not load.
  const plugin = new Proxy(() => ({}), {
    get: (_, key) => (key === "__esModule" ? undefined : Reflect.get(absentModule("a plugin"), key)),
  });
  loader.framework = (name) =>
    /^vite(st\/config)?$/.test(name)
      ? helpers
      : /plugin|^vite-/.test(name) && !name.startsWith(".")
        ? plugin
        : undefined;
  const loaded = loader.actual(`${ROOT}/${file}`, `${ROOT}/package.json`) as { default?: unknown };
  const settings = loaded.default ?? loaded;
  return typeof settings === "function" ? settings({ mode: "test" }) : settings;
}

function addAliases(settings: Settings): void {
  const literal = (text: string) => text.replace(/[.+?^${}()|[\]\\]/g, "\\$&");
  for (const [pattern, target] of Object.entries(settings.moduleNameMapper ?? {})) {
    aliases.push([new RegExp(`^.*?(?:${pattern}).*$`), [target].flat()[0].replace("<rootDir>", ROOT)]);
  }
  for (const [name, target] of Object.entries({ ...settings.resolve?.alias, ...settings.alias })) {
    if (typeof target === "string") aliases.push([new RegExp(`^${literal(name)}(?=/|$)`), target]);
  }
  if (!kindOf(`${ROOT}/tsconfig.json`)) return;
  // It may have comments and trailing commas, as JavaScript may.
  const { baseUrl = ".", paths = {} } =
    new Function(`return (${readText(`${ROOT}/tsconfig.json`)}\n)`)().compilerOptions ?? {};
  for (const [pattern, targets] of Object.entries<string[]>(paths)) {
    const from = new RegExp(`^${literal(pattern).replace("*", "(.*)")}$`);
    targets.forEach((target) => aliases.push([from, path.resolve(ROOT, baseUrl, target.replace("*", "$1"))]));
  }
}

export function readProject(): Project {
  const all = walk("").sort();
  const manifest = manifestIn(ROOT);
  const configuration = ["vitest", "jest", "vite"]
    .map((tool) => all.find((file) => file.startsWith(`${tool}.config.`)))
    .find(Boolean);
  const mentions = (tool: string) => JSON.stringify([manifest, configuration]).includes(tool);
  const given = configuration ? readSettings(configuration) : ((manifest?.jest ?? {}) as Settings);
  const settings = { ...given, ...given.test };
  addAliases(settings);
  rules.areNodes = !["jest", "vite", "tsx", "ts-node", "babel", "esbuild"].some(mentions);
  const setupFiles = [settings.setupFiles ?? [], settings.setupFilesAfterEnv ?? []].flat();
  const isTest = (file: string) => NAMED.test(file) || (!mentions('"jest') && !mentions("vitest") && PLACED.test(file));
  return {
    isVitest: mentions("vitest"),
    files: all.filter((file) => CODE.test(file) && isTest(file) && !NEVER.test(file)),
    setupFiles: setupFiles
      .map((file) => file.replace("<rootDir>", ROOT))
      .map((file) => (kindOf(path.resolve(ROOT, file)) ? path.resolve(ROOT, file) : file)),
    settings,
  };
}
