// The generated bindings, which exist only while an agent is built. `host.ts` gives them their types.

declare module "palisade:agent/*";
