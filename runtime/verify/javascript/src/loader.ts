// Loads modules. ES modules and TypeScript become CommonJS first, so that they can be mocked.

import { transform, type Transform } from "sucrase";

import { checkSpecifier, importedNames, isStrict, toCommonJs } from "./esm.ts";
import { path, readText } from "./files.ts";
import { Gap } from "./gaps.ts";
import { builtIn } from "./globals.ts";
import { manifestIn, parents, resolve } from "./resolve.ts";

interface Module {
  exports: unknown;
  filename: string;
}
type Body = (...values: unknown[]) => unknown;

const evaluate = eval;
const bodies = new Map<string, Body>();

function compile(file: string, isEntry: boolean): Body {
  let code = readText(file).replace(/^#!/, "//");
  const isTyped = /\.[cm]?tsx?$/.test(file);
  const strict = isStrict(file);
  const isModule =
    strict ||
    /\.m[jt]s$/.test(file) ||
    (!/\.c[jt]s$/.test(file) && /^\s*(import\s*[\w{*"']|export\s*[\s{*])/m.test(code));
  const isTransformed = isTyped || isModule || /\bimport\(|\bjest\.mock\(/.test(code);
  if (strict) code = toCommonJs(code, file);
  else if (isTransformed) {
    const transforms: Transform[] = ["imports", "jest"];
    if (isTyped) transforms.push("typescript");
    if (file.endsWith("x")) transforms.push("jsx");
    // The transformer lifts Jest's mocks above the imports, and Vitest's need the same.
    code = code.replace(/^vi\.mock\(/gm, "jest.mock(");
    code = transform(code, {
      transforms,
      filePath: file,
      disableESTransforms: true,
      jsxRuntime: "automatic",
      production: true,
    }).code;
  }
  if (isTransformed) code = code.replace(/(?<![\w"'`.])import\.meta\b/g, "__meta");
  const [parameters, self] = strict
    ? ["__exports, __require, __module, __file, __folder, __meta", "undefined"]
    : ["exports, require, module, __filename, __dirname, __meta, jest", "exports"];
  // The inner function lets a module declare these names itself.
  const wrapped = (prefix: string): Body =>
    evaluate(
      `(function (${parameters}) { return (${prefix}function () {${code}\n}).call(${self}) })\n//# sourceURL=${file}`,
    );
  if (isModule && !strict) code = code.replace(/\b(const|let) require = /, "require = ");
  try {
    return wrapped("");
  } catch (error) {
    const awaiting = isModule && error instanceof SyntaxError ? wrapped("async ") : undefined;
    if (!awaiting) throw error;
    if (!isEntry) throw new Gap(`${file} has a top-level await, which only a test file or script may have here`);
    return awaiting;
  }
}

/** One registry of modules. Each test file has its own. */
export class Loader {
  /** Every file that it has loaded. */
  readonly loaded = new Set<string>();
  readonly modules = new Map<string, Module>();
  readonly mocks = new Map<string, () => unknown>();
  /** A framework's modules, and its `jest` object, as `file` sees them. */
  framework: (name: string, file: string) => unknown = () => undefined;
  /** Imports to check once all has loaded, since a module in a cycle has not yet exported everything. */
  readonly #unchecked: { id: string; specifier: string; names: string[] }[] = [];
  #depth = 0;

  /** Loads a file that may await at its top level. */
  async enter(file: string): Promise<void> {
    await this.#run(file, true).result;
  }

  /** What identifies the module that `specifier` means in `file`. */
  identify(specifier: string, file: string): string {
    const name = specifier.replace(/^node:/, "");
    return name === "module" || Object.hasOwn(builtIn, name) ? name : resolve(specifier, path.dirname(file));
  }

  /** The module itself, whether or not it is mocked. */
  actual(specifier: string, file: string): unknown {
    const id = this.identify(specifier, file);
    if (id === "module")
      return { createRequire: (from: unknown) => this.#requireFor(String(from).replace(/^file:\/\//, "")) };
    return id.startsWith("/") ? (this.modules.get(id) ?? this.#run(id, false).module).exports : builtIn[id];
  }

  require(specifier: string, file: string): unknown {
    const own = this.framework(specifier, file);
    if (own) return own;
    const mock = this.mocks.size > 0 && (this.mocks.get(specifier) ?? this.mocks.get(this.identify(specifier, file)));
    return mock ? mock() : this.actual(specifier, file);
  }

  #importFor(file: string): object {
    const names = importedNames(readText(file));
    return (specifier: string) => {
      checkSpecifier(specifier, file);
      const exports = this.require(specifier, file);
      const id = this.framework(specifier, file) ? "" : this.identify(specifier, file);
      if (isStrict(id)) this.#unchecked.push({ id, specifier, names: names.get(specifier) ?? [] });
      return exports;
    };
  }

  #checkImports(): void {
    for (const { id, specifier, names } of this.#unchecked.splice(0)) {
      const exports = this.modules.get(id)?.exports as object | undefined;
      const missing = exports && names.find((name) => !(name in exports));
      if (missing) throw new SyntaxError(`The module '${specifier}' does not provide an export named '${missing}'`);
    }
  }

  #requireFor(file: string): object {
    const cache = new Proxy({}, { deleteProperty: (_, id) => this.modules.delete(String(id)) || true });
    const main = [...this.modules.values()][0];
    return Object.assign((specifier: string) => this.require(specifier, file), {
      resolve: (specifier: string) => this.identify(specifier, file),
      cache,
      main: this.framework("jest", file) ? undefined : main,
    });
  }

  #run(file: string, isEntry: boolean): { module: Module; result?: unknown } {
    if (/\.(node|wasm|vue|svelte|s?css|svg|png)$/.test(file)) throw new Gap(`${file} is not JavaScript`);
    const module: Module = { exports: {}, filename: file };
    this.loaded.add(file);
    this.modules.set(file, module);
    this.#depth++;
    try {
      if (file.endsWith(".json")) return { module: Object.assign(module, { exports: JSON.parse(readText(file)) }) };
      const body = bodies.get(file) ?? compile(file, isEntry);
      if (!isEntry) bodies.set(file, body);
      const dirname = path.dirname(file);
      // Its `exports` and `main` decide what loads, so a test has used it.
      parents(dirname)
        .filter(manifestIn)
        .forEach((folder) => this.loaded.add(`${folder}/package.json`));
      const meta = { url: `file://${file}`, filename: file, dirname, env: globalThis.process.env };
      const require = isStrict(file) ? this.#importFor(file) : this.#requireFor(file);
      const result = body(module.exports, require, module, file, dirname, meta, this.framework("jest", file));
      if (this.#depth === 1) this.#checkImports();
      return { module, result };
    } catch (error) {
      this.modules.delete(file);
      throw error;
    } finally {
      this.#depth--;
    }
  }
}
