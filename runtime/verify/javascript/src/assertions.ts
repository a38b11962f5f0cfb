// `node:assert`, which code under test must not be able to blunt.

import assert from "node:assert";

const DEEP = ["deepEqual", "deepStrictEqual", "notDeepEqual", "notDeepStrictEqual"];

/** A copy in which no object is reached twice, except round a cycle. */
function unshared(value: unknown, above = new Map<unknown, object>()): unknown {
  const isPlain = Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]";
  if (!isPlain || above.has(value)) return above.get(value) ?? value;
  const [original, copy] = [
    value as object,
    Object.setPrototypeOf(Array.isArray(value) ? Array(value.length) : {}, Object.getPrototypeOf(value)),
  ];
  above.set(value, copy);
  for (const key of Reflect.ownKeys(original).filter((key) =>
    Object.prototype.propertyIsEnumerable.call(original, key),
  )) {
    Object.defineProperty(copy, key, { value: unshared(Reflect.get(original, key), above), enumerable: true });
  }
  above.delete(value);
  return copy;
}

// The port tells apart two values that merely share their parts differently, and Node does not.
for (const functions of [assert, assert.strict]) {
  for (const name of DEEP) {
    const compare = Reflect.get(functions, name);
    Reflect.set(functions, name, (one: unknown, other: unknown, message?: string) =>
      compare(unshared(one), unshared(other), message),
    );
  }
  Object.freeze(functions);
}

export { assert };
