// Holds ES modules to the rules that Node has for them, though they run as CommonJS. Otherwise a
// patch that Node cannot load could pass its tests here.

import { transform } from "sucrase";

import { kindOf, path } from "./files.ts";
import { manifestIn, parents } from "./resolve.ts";

/** Set if the project's tests run under Node itself, with no tool that relaxes its rules. */
export const rules = { areNodes: false };

/** Whether Node's rules for ES modules apply to `file`. */
export function isStrict(file: string): boolean {
  if (!rules.areNodes || !file.startsWith("/work/") || file.includes("/node_modules/")) return false;
  const home = parents(path.dirname(file)).find(manifestIn);
  return file.endsWith(".mjs") || (file.endsWith(".js") && manifestIn(home ?? "/work")?.type === "module");
}

/** The module as CommonJS that uses `__require` and `__exports`, so that its own code finds neither. */
export function toCommonJs(source: string, file: string): string {
  const marked = source.replace(/\b(require|exports)\b/g, "$1__own__");
  const code = transform(marked, { transforms: ["imports"], filePath: file, disableESTransforms: true })
    .code.replace(/(?<![\w$])(require(?=\()|exports\b)/g, "__$1")
    .replaceAll("__own__", "");
  // A variable that is exported without a value is exported all the same.
  const declared = [...new Set(code.match(/\b__exports\.[\w$]+(?![\w$(])/g))].map((name) => `${name} = undefined;`);
  return `"use strict";${declared.join("")}${code}`;
}

/** For each specifier, the names that `source` imports from it. */
export function importedNames(source: string): Map<string, string[]> {
  const statements = /^[ \t]*(?:import|export)\b\s*([\w$]+)?\s*,?\s*(?:\{([^}]*)\})?\s*from\s*["']([^"']+)["']/gm;
  const names = new Map<string, string[]>();
  for (const [, first, list = "", specifier] of source.matchAll(statements)) {
    const listed = list.replace(/\/\/.*|\/\*[^]*?\*\//g, "").match(/(?<=(^|,)\s*)[\w$]+/g) ?? [];
    names.set(specifier, [...(names.get(specifier) ?? []), ...(first ? ["default"] : []), ...listed]);
  }
  return names;
}

/** Node adds no ending to a relative specifier, and looks for no index. */
export function checkSpecifier(specifier: string, file: string): void {
  if (/^\.\.?(\/|$)/.test(specifier) && kindOf(path.resolve(path.dirname(file), specifier)) !== "file") {
    throw Object.assign(new Error(`Cannot find module '${specifier}' imported from ${file}`), {
      code: "ERR_MODULE_NOT_FOUND",
    });
  }
}
