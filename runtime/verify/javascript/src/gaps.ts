// Tells a test that failed from one that needs something which is not here.

export class Gap extends Error {}

const ABSENT =
  /^(Intl|WebAssembly|SharedArrayBuffer|Atomics|WeakRef|FinalizationRegistry|MessageChannel|Worker|document|window|navigator|localStorage|HTML\w*) is not defined/;

/** What the error, or one that led to it, shows to be missing. */
export function explain(error: unknown, depth = 0): string | undefined {
  if (!(error instanceof Error) || depth > 20) return undefined;
  const code = String((error as { code?: unknown }).code);
  // Access is denied only to paths that the policy hides.
  const isGap = error instanceof Gap || ABSENT.test(error.message) || /^(EACCES|ERR_JCO_)/.test(code);
  return isGap ? error.message.split("\n")[0] : explain(error.cause, depth + 1);
}

export function lacking(what: string): () => never {
  return function () {
    throw new Gap(`${what} is not available in WASI`);
  };
}

/** A module that can be imported, and fails when more than its `constants` are used. */
export function absentModule(name: string, constants: object = {}): object {
  const get = (_: object, key: string | symbol) =>
    typeof key === "symbol" || key === "__esModule" || key === "then"
      ? undefined
      : (Reflect.get(constants, key) ?? lacking(`${name}.${key}`));
  return new Proxy({}, { get });
}
