// Caches the answers of hashagg_rewrite for one connection. Python's _decisions.py has the same
// rules. Times are in milliseconds.
"use strict";

const MAX_DECISION_COUNT = 512;
const MAX_SQL_LENGTH = 1 << 16;
// A decision about a grouping expires after this time, since its tables grow and shrink.
const LIFETIME_MS = 1000;
// A decision not to rewrite also expires once native runs have taken this multiple of its own cost.
const NATIVE_TIME_FACTOR = 100;
// An application may write values into its SQL, so that no text repeats. After this many texts of
// one shape were not rewritten, later ones get no decision until one has a slow run.
const MAX_NATIVE_SHAPE_COUNT = 16;
const SLOW_RUN_MS = 2;
// If a rewritten run takes less than min_rows times this, its bound values may select few rows.
const MS_PER_ROW = 1e-4;

const PARAMETER = /[?:@$]/;
const GROUPING = /group|distinct|(?:count|sum|total|avg|min|max)\s*\(/i;

/**
 * Returns `sql` without its digits and string literals.
 * @param {string} sql
 */
function getShape(sql) {
  return sql.replace(/\d+|'[^']*'/g, "");
}

/** How to run one SQL text until the performance.now() value `expiresAt`. */
class Decision {
  /** @type {string | null} */
  rewritten = null;
  expiresAt = Infinity;
  nativeBudgetMs = SLOW_RUN_MS;
  shortMs = 0;
  // The duration of the latest run of each form.
  rewrittenMs = Infinity;
  nativeMs = 0;

  /** Returns null also if the bound values, which hashagg_rewrite does not see, select few rows. */
  chooseRewritten() {
    return this.nativeMs < this.rewrittenMs && this.rewrittenMs < this.shortMs
      ? null
      : this.rewritten;
  }
}

class DecisionCache {
  /** @type {Map<string, Decision>} */
  #entries = new Map();
  /** @type {Map<string, number>} By shape. */
  #nativeCounts = new Map();
  #rewriteStatement;

  /** @param {(sql: string) => {get(sql: string): any}} prepare The driver's own method. */
  constructor(prepare) {
    this.#rewriteStatement = prepare("SELECT hashagg_rewrite(?), hashagg_config('min_rows')");
  }

  /**
   * Calls hashagg_rewrite, and caches nothing.
   * @param {string} sql
   * @returns {{rewritten: string | null, minRows: number}}
   */
  queryRewrite(sql) {
    try {
      // The connection's options may make the row an array, and its integers BigInts.
      const [rewritten, minRows] = Object.values(this.#rewriteStatement.get(sql));
      return { rewritten, minRows: Number(minRows) };
    } catch (error) {
      // Running the statement would wait for the lock a second time.
      if (error instanceof Error && error.message === "database is locked") throw error;
      return { rewritten: null, minRows: 0 };
    }
  }

  /**
   * @param {string} sql
   * @param {number} now
   * @param {Decision | undefined} previous The decision of the statement's previous run.
   */
  getDecision(sql, now, previous) {
    const known = this.#entries.get(sql) ?? previous;
    if (known !== undefined && now <= known.expiresAt) return known;

    const decision = new Decision();
    const shape = getShape(sql);
    const nativeCount = this.#nativeCounts.get(shape) ?? 0;
    if (known === undefined && nativeCount >= MAX_NATIVE_SHAPE_COUNT) return decision;
    if (sql.includes("hashagg_config")) {
      this.expireAll();
      decision.expiresAt = 0;
      return decision;
    }

    const { rewritten, minRows } = this.queryRewrite(sql);
    const end = performance.now();
    decision.rewritten = rewritten;
    if (rewritten !== null || GROUPING.test(sql)) decision.expiresAt = end + LIFETIME_MS;
    decision.nativeBudgetMs = NATIVE_TIME_FACTOR * (end - now);
    if (PARAMETER.test(sql)) decision.shortMs = minRows * MS_PER_ROW;
    if (sql.length > MAX_SQL_LENGTH) return decision;

    if (this.#entries.size >= MAX_DECISION_COUNT) this.#expireEntries();
    if (this.#nativeCounts.size >= MAX_DECISION_COUNT) this.#nativeCounts.clear();
    this.#nativeCounts.set(shape, rewritten !== null ? 0 : nativeCount + (known ? 0 : 1));
    this.#entries.set(sql, decision);
    return decision;
  }

  /**
   * @param {string} sql
   * @param {Decision} decision
   * @param {number} ms The duration of a run that did not use `decision.rewritten`.
   */
  recordNativeRun(sql, decision, ms) {
    decision.nativeMs = ms;
    decision.nativeBudgetMs -= ms;
    if (decision.rewritten !== null || decision.nativeBudgetMs >= 0) return;
    decision.expiresAt = 0;
    const shape = getShape(sql);
    if ((this.#nativeCounts.get(shape) ?? 0) >= MAX_NATIVE_SHAPE_COUNT) {
      this.#nativeCounts.set(shape, MAX_NATIVE_SHAPE_COUNT - 1);
    }
  }

  expireAll() {
    this.#expireEntries();
    this.#nativeCounts.clear();
  }

  // Statements keep the decisions of their previous runs.
  #expireEntries() {
    for (const decision of this.#entries.values()) decision.expiresAt = 0;
    this.#entries.clear();
  }
}

module.exports = { Decision, DecisionCache };
