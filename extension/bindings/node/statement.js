// An accelerated statement is the driver's own object for the application's SQL, so its metadata is
// unchanged. Its prototype is replaced by one whose read methods may use a second statement, which
// is prepared from the rewritten SQL.
"use strict";

/** @typedef {InstanceType<typeof import("./decisions.js").Decision>} Decision */
/** @typedef {InstanceType<typeof import("./decisions.js").DecisionCache>} DecisionCache */

const DISPATCHER = Symbol("hashagg");
const READ_METHODS = ["all", "get", "iterate"];
// In better-sqlite3, enabling one of these disables the others.
const ROW_MODES = ["pluck", "raw", "expand"];
const OPTION_METHODS = [
  ...ROW_MODES,
  "safeIntegers",
  "setAllowBareNamedParameters",
  "setAllowUnknownNamedParameters",
  "setReadBigInts",
  "setReturnArrays",
];

/** Chooses between one statement and its rewritten form. */
class Dispatcher {
  /** @type {Decision | undefined} */
  decision;
  /** @type {any} */
  #rewrittenStatement = null;
  /** @type {string | null} */
  #rewrittenSql = null;
  /** @type {Map<string, unknown[]> | null} The arguments of the option methods that were called. */
  #options = null;
  // Set once no other statement can be prepared with the same state.
  #isFinal = false;

  /**
   * @param {DecisionCache} cache
   * @param {string} sql
   * @param {(sql: string) => any} prepare Returns null if it cannot prepare an equivalent statement.
   */
  constructor(cache, sql, prepare) {
    this.cache = cache;
    this.sql = sql;
    this.prepare = prepare;
  }

  /**
   * Returns the rewritten statement, or null if the original should run.
   * @param {number} now
   */
  chooseStatement(now) {
    this.decision = this.cache.getDecision(this.sql, now, this.decision);
    const rewritten = this.decision.chooseRewritten();
    // expand() groups columns by their source table, which a rewritten `*` does not report.
    if (rewritten === null || this.#options?.has("expand")) return null;
    if (rewritten !== this.#rewrittenSql && !this.#isFinal) {
      this.#rewrittenSql = rewritten;
      this.#rewrittenStatement = this.prepare(rewritten);
      for (const [name, values] of this.#options ?? []) this.#rewrittenStatement?.[name](...values);
    }
    return rewritten === this.#rewrittenSql ? this.#rewrittenStatement : null;
  }

  /**
   * @param {string} name One of OPTION_METHODS.
   * @param {unknown[]} values
   */
  setOption(name, values) {
    this.#rewrittenStatement?.[name](...values);
    const options = (this.#options ??= new Map());
    if (ROW_MODES.includes(name)) {
      if (values[0] === false) return void options.delete(name);
      for (const mode of ROW_MODES) options.delete(mode);
    }
    options.set(name, values);
  }

  /**
   * The application may modify the values later, so they are bound now or never.
   * @param {unknown[]} values
   */
  bind(values) {
    this.chooseStatement(performance.now());
    this.#rewrittenStatement?.bind(...values);
    this.#isFinal = true;
  }

  close() {
    this.#rewrittenStatement?.close();
    this.#rewrittenStatement = null;
    this.#isFinal = true;
  }
}

/**
 * @param {(...values: unknown[]) => unknown} method
 * @param {boolean} isLazy Whether the method returns before the query runs.
 */
function wrapReadMethod(method, isLazy) {
  /**
   * @this {any}
   * @param {unknown[]} values
   */
  return function (...values) {
    /** @type {Dispatcher} */
    const dispatcher = this[DISPATCHER];
    let start = performance.now();
    const previous = dispatcher.decision;
    const rewritten = dispatcher.chooseStatement(start);
    const decision = /** @type {Decision} */ (dispatcher.decision);
    if (isLazy) return method.apply(rewritten ?? this, values);
    if (decision !== previous) start = performance.now();
    if (rewritten === null) {
      const result = method.apply(this, values);
      dispatcher.cache.recordNativeRun(dispatcher.sql, decision, performance.now() - start);
      return result;
    }
    try {
      const result = method.apply(rewritten, values);
      decision.rewrittenMs = performance.now() - start;
      return result;
    } catch (error) {
      decision.expiresAt = 0;
      // A schema change has altered the query's column count.
      if (String(error).includes("table #columns ")) return method.apply(this, values);
      throw error;
    }
  };
}

/** @param {any} base The prototype of a driver's statements. */
function createPrototype(base) {
  const prototype = Object.create(base);
  for (const name of READ_METHODS) prototype[name] = wrapReadMethod(base[name], name === "iterate");

  /**
   * @param {string | symbol} name
   * @param {(dispatcher: Dispatcher, values: unknown[]) => void} notify Runs after the method.
   */
  function observeMethod(name, notify) {
    if (!(name in base)) return;
    prototype[name] = function (/** @type {unknown[]} */ ...values) {
      const result = base[name].apply(this, values);
      notify(this[DISPATCHER], values);
      return result;
    };
  }
  for (const name of OPTION_METHODS) {
    observeMethod(name, (dispatcher, values) => dispatcher.setOption(name, values));
  }
  observeMethod("bind", (dispatcher, values) => dispatcher.bind(values));
  for (const name of ["close", Symbol.dispose]) {
    observeMethod(name, (dispatcher) => dispatcher.close());
  }
  return prototype;
}

/** @type {Map<object, object>} By the driver's prototype. */
const prototypes = new Map();

/**
 * Modifies `statement` so that its reads go through `dispatcher`.
 * @param {any} statement
 * @param {Dispatcher} dispatcher
 */
function attachDispatcher(statement, dispatcher) {
  const base = Object.getPrototypeOf(statement);
  Object.setPrototypeOf(statement, prototypes.getOrInsertComputed(base, createPrototype));
  statement[DISPATCHER] = dispatcher;
}

module.exports = { Dispatcher, attachDispatcher };
