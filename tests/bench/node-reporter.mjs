// Prints each test of a `node:test` file that is no subtest, under its groups' names, with its outcome.

export default async function* report(events) {
  const below = [[]];
  for await (const { type, data } of events) {
    if (type !== "test:pass" && type !== "test:fail") continue;
    const members = below[data.nesting + 1]?.splice(0) ?? [];
    const outcome = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const isGroup = data.details.type === "suite";
    const own = isGroup ? members.map(([name, result]) => [`${data.name} > ${name}`, result]) : [[data.name, outcome]];
    (below[data.nesting] ??= []).push(...own);
  }
  for (const result of below[0]) yield `\n${JSON.stringify(result)}\n`;
}
