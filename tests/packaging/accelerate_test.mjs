// Tests accelerate(), with a plain connection as the oracle. Creates databases in the current
// directory. SUITE_DIRECTORY names tests/suites.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import Database from "better-sqlite3";
import { inArray, sum } from "drizzle-orm";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { integer, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { Kysely, SqliteDialect } from "kysely";
import { accelerate } from "sqlite-hashagg";

/** @type {Record<string, (path: string) => any>} */
const DRIVERS = {
  "node:sqlite": (path) => new DatabaseSync(path, { allowExtension: true }),
  "better-sqlite3": (path) => new Database(path),
};
const QUERY = "SELECT region, product, avg(price) FROM sales WHERE product > ? GROUP BY 1, 2";
let databaseCount = 0;

/**
 * Opens a new database twice, of which `db` is accelerated.
 * @param {import("node:test").TestContext} context
 * @param {string} driver A key of DRIVERS.
 */
function createFixture(context, driver) {
  const path = `accelerate${++databaseCount}.db`;
  const native = DRIVERS[driver](path);
  native.exec(readFileSync("sales.sql", "utf8"));
  const db = accelerate(DRIVERS[driver](path));
  context.after(() => [db, native].forEach((connection) => connection.close()));

  /**
   * Compares `action` on both connections. Returns its path, or null if nothing was rewritten.
   * @param {(connection: any) => unknown} action
   */
  async function compare(action) {
    db.exec("SELECT * FROM hashagg_query('SELECT 1')");
    assert.deepEqual(await action(db), await action(native));
    const { path, code } = db.prepare("SELECT path, code FROM hashagg_last_run").get();
    return code === "no_grouping" ? null : path;
  }

  return { db, native, compare };
}

/**
 * Returns the rows of `sql` as arrays with BigInts, or its error message.
 * @param {any} db
 * @param {string} sql
 */
function getResult(db, sql) {
  try {
    const statement = db.prepare(sql);
    if ("raw" in statement) return statement.raw().safeIntegers().all();
    statement.setReturnArrays(true);
    statement.setReadBigInts(true);
    return statement.all();
  } catch (error) {
    return String(error);
  }
}

for (const driver of Object.keys(DRIVERS)) {
  test(`${driver}: only large groupings are rewritten`, async (context) => {
    const { native, compare } = createFixture(context, driver);
    native.exec(`CREATE VIEW prices AS ${QUERY.replace("?", "1")}`);
    assert.equal(await compare((db) => db.prepare(QUERY).all(10)), "direct");
    assert.equal(await compare((db) => db.prepare(QUERY).get(10)), "direct");
    assert.equal(await compare((db) => [...db.prepare(QUERY).iterate(10)]), "direct");
    assert.equal(await compare((db) => getResult(db, "SELECT * FROM prices")), "direct");
    assert.equal(await compare((db) => db.prepare(QUERY).columns()), null);
    for (const sql of [
      "SELECT * FROM sales WHERE rowid = 5",
      "PRAGMA table_info(sales)",
      "SELECT nothing FROM sales GROUP BY 1",
    ]) {
      assert.equal(await compare((db) => getResult(db, sql)), null);
    }
  });

  test(`${driver}: named, NULL and many parameters`, async (context) => {
    const { compare } = createFixture(context, driver);
    const named = "SELECT region, sum(price * :b), @a FROM sales GROUP BY 1";
    assert.equal(await compare((db) => db.prepare(named).all({ a: null, b: 2 })), "direct");
    const values = Array.from({ length: 2000 }, (_, index) => (index % 2 ? index : null));
    const list = values.map(() => "?").join();
    const sql = `SELECT region, count(*) FROM sales WHERE product IN (${list}) GROUP BY 1`;
    assert.equal(await compare((db) => db.prepare(sql).all(...values)), "direct");
  });

  test(`${driver}: grouping sets`, (context) => {
    const { db } = createFixture(context, driver);
    const sql = "SELECT region, count(*) AS n FROM sales WHERE price >= ? GROUP BY ROLLUP(region)";
    assert.deepEqual({ ...db.prepare(sql).all(0).at(-1) }, { region: null, n: 50000 });
  });

  test(`${driver}: a statement follows its table's growth and schema`, async (context) => {
    const { db, native, compare } = createFixture(context, driver);
    native.exec("CREATE TABLE log AS SELECT * FROM sales LIMIT 10");
    const sql = "SELECT *, max(price) FROM log GROUP BY region";
    const statements = new Map([db, native].map((each) => [each, each.prepare(sql)]));
    const run = () => compare((connection) => statements.get(connection).all());
    assert.equal(await run(), null);
    native.exec("INSERT INTO log SELECT * FROM sales");
    for (let runCount = 0; (await run()) === null; ++runCount) assert.ok(runCount < 200);
    native.exec("ALTER TABLE log ADD COLUMN note DEFAULT 'new'");
    assert.equal(await run(), "direct");
  });

  test(`${driver}: the SQL suites give native's results`, () => {
    const directory = String(process.env.SUITE_DIRECTORY);
    let directCount = 0;
    for (const name of readdirSync(directory).filter((file) => file.endsWith(".sql"))) {
      const [setup, queries] = readFileSync(`${directory}/${name}`, "utf8").split("-- queries\n");
      const [native, db] = [0, 1].map(() => DRIVERS[driver](`suite${++databaseCount}.db`));
      accelerate(db).exec("SELECT hashagg_config('min_rows', 0)");
      for (const each of [native, db]) each.exec(`PRAGMA synchronous = OFF; ${setup}`);
      for (const line of queries.split("\n").filter((each) => /^[^-]/.test(each))) {
        const [sql] = line.split(" -- path: ");
        db.exec("SELECT * FROM hashagg_query('SELECT 1')");
        assert.deepEqual(getResult(db, sql), getResult(native, sql), sql);
        if (db.prepare("SELECT path FROM hashagg_last_run").get().path === "direct") ++directCount;
      }
      for (const each of [native, db]) each.close();
    }
    assert.ok(directCount > 300, `${directCount} queries took the direct path`);
  });
}

test("better-sqlite3: row modes and bound values", async (context) => {
  const { db, compare } = createFixture(context, "better-sqlite3");
  assert.equal(db.prepare(QUERY).source, QUERY);
  assert.equal(await compare((each) => each.prepare(QUERY).pluck().bind(10).all()), "direct");
  assert.equal(await compare((each) => each.prepare(QUERY).bind(10).raw().all()), "direct");
  assert.equal(await compare((each) => each.prepare(QUERY).raw().pluck().pluck(false).all(10)), "direct");
  assert.equal(await compare((each) => each.prepare(QUERY).expand().all(10)), null);
});

test("node:sqlite: a connection that cannot load extensions is an error", () => {
  using db = new DatabaseSync(":memory:");
  assert.throws(() => accelerate(db), /allowExtension: true/);
});

test("Drizzle works unchanged", async (context) => {
  const { compare } = createFixture(context, "better-sqlite3");
  const sales = sqliteTable("sales", { region: text(), product: integer(), price: real() });
  const query = (/** @type {Database.Database} */ db) =>
    drizzle(db)
      .select({ region: sales.region, total: sum(sales.price) })
      .from(sales)
      .where(inArray(sales.product, [1, 2, 3]))
      .groupBy(sales.region);
  assert.equal(await compare(query), "direct");
});

test("Kysely works unchanged", async (context) => {
  const { compare } = createFixture(context, "better-sqlite3");
  const query = (/** @type {Database.Database} */ database) =>
    /** @type {Kysely<any>} */ (new Kysely({ dialect: new SqliteDialect({ database }) }))
      .selectFrom("sales")
      .select(({ fn }) => ["region", fn.avg("price").as("price")])
      .where("product", ">", 10)
      .groupBy("region")
      .execute();
  assert.equal(await compare(query), "direct");
});
