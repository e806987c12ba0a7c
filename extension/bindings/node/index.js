"use strict";

const path = require("node:path");
const { DecisionCache } = require("./decisions.js");
const { Dispatcher, attachDispatcher } = require("./statement.js");

const QUERY_START = /^\s*(?:select|with|values|--|\/\*)/i;
const acceleratedConnections = new WeakSet();

function getLoadablePath() {
  return path.join(__dirname, "hashagg.so");
}

/** @param {{loadExtension(path: string): unknown}} db */
function load(db) {
  db.loadExtension(getLoadablePath());
}

/**
 * Makes each call of `db[name]`, if the driver has that method, call `notify` first.
 * @param {any} db
 * @param {string} name
 * @param {(...values: any[]) => void} notify
 */
function observeMethod(db, name, notify) {
  const method = db[name];
  if (method === undefined) return;
  db[name] = function (/** @type {unknown[]} */ ...values) {
    notify(...values);
    return method.apply(this, values);
  };
}

/** @param {any} db */
function accelerate(db) {
  if (acceleratedConnections.has(db)) return db;
  try {
    load(db);
  } catch (cause) {
    const reason = cause instanceof Error ? cause.message : String(cause);
    const hint = reason.includes("not allowed") ? ". Open it with { allowExtension: true }" : "";
    throw new Error(`cannot load hashagg into the database: ${reason}${hint}`, { cause });
  }
  const prepare = db.prepare.bind(db);
  const cache = new DecisionCache(prepare);

  // A statement takes its integer type from the connection when it is prepared.
  let defaultsVersion = 0;
  observeMethod(db, "defaultSafeIntegers", () => ++defaultsVersion);
  observeMethod(db, "setAuthorizer", () => cache.expireAll());
  observeMethod(db, "exec", (sql) => String(sql).includes("hashagg_config") && cache.expireAll());

  db.prepare = (/** @type {string} */ sql, /** @type {unknown[]} */ ...options) => {
    if (typeof sql !== "string" || !QUERY_START.test(sql)) return prepare(sql, ...options);
    let statement;
    try {
      statement = prepare(sql, ...options);
    } catch (error) {
      // SQLite cannot prepare grouping sets itself.
      const { rewritten } = cache.queryRewrite(sql);
      if (rewritten === null) throw error;
      return prepare(rewritten, ...options);
    }
    if (sql.includes("hashagg_config")) cache.expireAll();
    const preparedVersion = defaultsVersion;
    const prepareRewritten = (/** @type {string} */ rewritten) => {
      try {
        return preparedVersion === defaultsVersion ? prepare(rewritten, ...options) : null;
      } catch {
        return null;
      }
    };
    attachDispatcher(statement, new Dispatcher(cache, sql, prepareRewritten));
    return statement;
  };
  acceleratedConnections.add(db);
  return db;
}

module.exports = { accelerate, getLoadablePath, load };
