// Node's timers on top of the engine's, with an account of those that are pending.

type Callback = (...values: unknown[]) => void;

export const { setTimeout: realTimeout, clearTimeout: realClear } = globalThis;
const pending = new Map<number, Timer>();
let count = 0;

export const loop = {
  /** Hears of an error that nothing caught. */
  onError: (error: unknown): void => {
    throw error;
  },
  isBusy: (): boolean => [...pending.values()].some((timer) => timer.hasRef()),
  clear: (): void => [...pending.values()].forEach((timer) => timer.close()),
  turn: (delay = 0): Promise<void> => new Promise((resolve) => realTimeout(resolve, delay)),
};

export function guarded(callback: Callback, values: unknown[] = []): () => void {
  return () => {
    try {
      callback(...values);
    } catch (error) {
      loop.onError(error);
    }
  };
}

class Timer {
  #id = ++count;
  #handle?: ReturnType<typeof realTimeout>;
  #referenced = true;
  #start: () => void;

  constructor(callback: () => void, delay: number, repeats: boolean) {
    this.#start = () => {
      pending.set(this.#id, this);
      this.#handle = realTimeout(() => {
        if (repeats) this.#start();
        else pending.delete(this.#id);
        callback();
      }, delay);
    };
    this.#start();
  }
  close(): this {
    if (pending.delete(this.#id)) realClear(this.#handle);
    return this;
  }
  refresh(): this {
    this.close().#start();
    return this;
  }
  ref(): this {
    this.#referenced = true;
    return this;
  }
  unref(): this {
    this.#referenced = false;
    return this;
  }
  hasRef(): boolean {
    return this.#referenced;
  }
  [Symbol.toPrimitive](): number {
    return this.#id;
  }
}

function starter(repeats: boolean) {
  return (callback: Callback, delay?: number, ...values: unknown[]): Timer =>
    new Timer(guarded(callback, values), delay && delay >= 1 && delay < 2 ** 31 ? delay : 1, repeats);
}

const clear = (timer: unknown): void => void pending.get(Number(timer))?.close();

export const timers = {
  setTimeout: starter(false),
  setInterval: starter(true),
  setImmediate: (callback: Callback, ...values: unknown[]): Timer => new Timer(guarded(callback, values), 0, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};

export const timerPromises = {
  setTimeout: <T>(delay?: number, value?: T) => new Promise((resolve) => timers.setTimeout(resolve, delay, value)),
  setImmediate: <T>(value?: T) => new Promise((resolve) => timers.setImmediate(resolve, value)),
};
