// The JavaScript runner's entry point.

import { getArguments } from "wasi:cli/environment@0.2.12";

import { installGlobals } from "./globals.ts";
import { runScript } from "./script.ts";
import { runSuite } from "./suite.ts";

export async function run(): Promise<number> {
  const [, mode, ...rest] = getArguments();
  installGlobals();
  return (await (mode === "suite" ? runSuite(rest[0]) : runScript(rest))) & 0xff;
}
