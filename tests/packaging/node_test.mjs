// Tests the installed npm package. Creates databases in the current directory.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import Database from "better-sqlite3";
import { getLoadablePath, load } from "sqlite-hashagg";

/**
 * The methods that both drivers have.
 * @typedef {object} Connection
 * @property {(sql: string) => unknown} exec
 * @property {(sql: string) => {all(...parameters: any[]): any[]}} prepare
 * @property {(path: string) => unknown} loadExtension
 * @property {() => unknown} close
 */

/**
 * Each driver contains its own copy of SQLite.
 * @type {Record<string, (path: string) => Connection>}
 */
const DRIVERS = {
  "node:sqlite": (path) => new DatabaseSync(path, { allowExtension: true }),
  "better-sqlite3": (path) => new Database(path),
};
const QUERY =
  "SELECT region, product, avg(price) AS price FROM sales WHERE product > ? GROUP BY 1, 2";
const INSERT = "INSERT INTO sales VALUES (hex(randomblob(8)), 50, 0.1)";
const INITIAL_GROUP_COUNT = 623;
let databaseCount = 0;

/**
 * Creates a database, loads hashagg and prepares QUERY in each form.
 * @param {import("node:test").TestContext} context
 * @param {string} driver A key of DRIVERS.
 * @param {string} journalMode
 */
function createFixture(context, driver, journalMode) {
  const path = `sales${++databaseCount}.db`;
  const db = DRIVERS[driver](path);
  context.after(() => db.close());
  db.exec(`PRAGMA journal_mode = ${journalMode}`);
  db.exec(readFileSync("sales.sql", "utf8"));
  load(db);
  db.exec(`CREATE VIRTUAL TABLE temp.prices USING hashagg(${QUERY})`);
  const nativeStatement = db.prepare(QUERY);
  const tableStatement = db.prepare("SELECT * FROM prices(?)");
  const functionStatement = db.prepare("SELECT row FROM hashagg_query(?, ?)");

  function assertDirectPath() {
    assert.equal(db.prepare("SELECT path FROM hashagg_last_run").all()[0].path, "direct");
  }

  /**
   * Reruns the prepared statements, and checks their rows and path.
   * @param {number} groupCount
   */
  function assertNativeRows(groupCount) {
    // The copies have the prototype of JSON.parse's objects, which node:sqlite's rows lack.
    const expected = nativeStatement.all(10).map((row) => ({ ...row }));
    assert.equal(expected.length, groupCount);
    assert.deepEqual(functionStatement.all(QUERY, 10).map(({ row }) => JSON.parse(row)), expected);
    assertDirectPath();
    assert.deepEqual(tableStatement.all(10).map((row) => ({ ...row })), expected);
    assertDirectPath();
  }

  return { db, path, assertNativeRows };
}

// First, so that this test determines the order in which the drivers load the extension.
test("node:sqlite and then better-sqlite3 use hashagg in one process", (context) => {
  const fixtures = [
    createFixture(context, "node:sqlite", "DELETE"),
    createFixture(context, "better-sqlite3", "DELETE"),
    createFixture(context, "node:sqlite", "WAL"),
    createFixture(context, "better-sqlite3", "WAL"),
  ];
  for (let insertCount = 0; insertCount < 3; ++insertCount) {
    for (const { db, assertNativeRows } of fixtures) {
      assertNativeRows(INITIAL_GROUP_COUNT + insertCount);
      db.exec(INSERT);
    }
  }
});

for (const driver of Object.keys(DRIVERS)) {
  test(`${driver}: loading twice keeps the tables, and reports the package version`, (context) => {
    assert.ok(existsSync(getLoadablePath()));
    const { db, assertNativeRows } = createFixture(context, driver, "DELETE");
    load(db);
    assertNativeRows(INITIAL_GROUP_COUNT);
    const manifest = JSON.parse(readFileSync("node_modules/sqlite-hashagg/package.json", "utf8"));
    const [{ version }] = db.prepare("SELECT hashagg_version() AS version").all();
    assert.equal(version, manifest.version);
  });

  test(`${driver}: a reused statement stays on the direct path after WAL commits`, (context) => {
    const { db, path, assertNativeRows } = createFixture(context, driver, "WAL");
    const otherConnection = DRIVERS[driver](path);
    context.after(() => otherConnection.close());
    let groupCount = INITIAL_GROUP_COUNT;
    assertNativeRows(groupCount);
    for (const writer of [otherConnection, db, otherConnection]) {
      writer.exec(INSERT);
      assertNativeRows(++groupCount);
      assertNativeRows(groupCount);
    }
  });
}
