// Finds the file that an import means, as Node and TypeScript would.

import { exports as exported, imports as imported } from "resolve.exports";

import { disk, kindOf, path, readText } from "./files.ts";
import { Gap } from "./gaps.ts";

export interface Manifest {
  name: string;
  type?: string;
  main?: string;
  exports?: string;
  scripts?: Record<string, string>;
  jest?: object;
}

const ENDINGS = ["", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".json"];
const manifests = new Map<string, Manifest | undefined>();
const found = new Map<string, string>();

/** Rewrites of a specifier, from the project's configuration. */
export const aliases: [RegExp, string][] = [];

export function manifestIn(folder: string): Manifest | undefined {
  const file = path.join(folder, "package.json");
  if (!manifests.has(folder)) manifests.set(folder, kindOf(file) ? JSON.parse(readText(file)) : undefined);
  return manifests.get(folder);
}

export function parents(folder: string): string[] {
  return folder === "/" ? [] : [folder, ...parents(path.dirname(folder))];
}

function asFile(base: string): string | undefined {
  // TypeScript imports a source file under the name of its output.
  const source = base.replace(/\.([cm]?)js(x?)$/, ".$1ts$2");
  const file = [...ENDINGS.map((ending) => base + ending), source, `${source}x`].find(
    (file) => kindOf(file) === "file",
  );
  if (file || kindOf(base) !== "folder") return file;
  const main = manifestIn(base)?.main;
  const entry = main && path.resolve(base, main) !== path.resolve(base) && asFile(path.join(base, main));
  return entry || asFile(path.join(base, "index"));
}

/** Everything is loaded as CommonJS, so a package's own CommonJS is preferred. */
function mapped(folder: string, specifier: string, map: typeof exported | typeof imported): string | undefined {
  for (const require of [true, false]) {
    try {
      const targets = map(manifestIn(folder) as Manifest, specifier, { require }) ?? [];
      const file = targets.map((target) => asFile(path.join(folder, target))).find(Boolean);
      if (file) return file;
    } catch {
      // It has no entry for that condition.
    }
  }
  return undefined;
}

function search(specifier: string, folder: string): string | undefined {
  if (/^(\.\.?(\/|$)|\/)/.test(specifier)) return asFile(path.resolve(folder, specifier));
  const own = parents(folder).find(manifestIn);
  if (own && specifier.startsWith("#")) return mapped(own, specifier, imported);
  const [, name, rest] = /^((?:@[^/]*\/)?[^/]*)(.*)$/.exec(specifier) as string[];
  const homes = [...parents(folder).map((parent) => `${parent}/node_modules/${name}`), `/deps/${name}`];
  const home = own && manifestIn(own)?.name === name ? own : homes.find(kindOf);
  return home && (manifestIn(home)?.exports ? mapped(home, `.${rest}`, exported) : asFile(home + rest));
}

export function resolve(specifier: string, folder: string): string {
  const key = `${folder}\0${specifier}`;
  const known = found.get(key);
  if (known) return known;
  const rewritten = aliases.filter(([pattern]) => folder.startsWith("/work") && pattern.test(specifier));
  const names = [...rewritten.map(([pattern, target]) => specifier.replace(pattern, target)), specifier];
  const file = names.map((name) => search(name.replace(/^file:\/\//, ""), folder)).find(Boolean);
  if (!file) {
    const isTheProjects = /^[./#]/.test(names[0]) && folder.startsWith("/work");
    throw Object.assign(new (isTheProjects ? Error : Gap)(`Cannot find module '${specifier}'`), {
      code: "MODULE_NOT_FOUND",
    });
  }
  found.set(key, disk().realpathSync(file));
  return resolve(specifier, folder);
}
