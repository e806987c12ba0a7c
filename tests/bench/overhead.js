// Usage: overhead.js DATABASE QUERIES_JSON. Times small statements for switches.py. Each run
// prepares its statement, as a query builder does.
"use strict";

const { DatabaseSync } = require("node:sqlite");
const { accelerate } = require("sqlite-hashagg");

const RUN_COUNT = 100;
const ROUND_COUNT = 100;

function measureMicroseconds(db, sql, firstNumber) {
  const calls = Array.from({ length: RUN_COUNT }, (_, index) => [
    sql.replace("$", firstNumber + index),
    sql.includes("?") ? [firstNumber + index] : [],
  ]);
  const start = performance.now();
  for (const [text, parameters] of calls) db.prepare(text).all(...parameters);
  return ((performance.now() - start) / RUN_COUNT) * 1e3;
}

const openDatabase = () => new DatabaseSync(process.argv[2], { allowExtension: true });
for (const [name, sql] of Object.entries(JSON.parse(process.argv[3]))) {
  const connections = [openDatabase(), accelerate(openDatabase())];
  const rounds = Array.from({ length: ROUND_COUNT }, (_, index) =>
    connections.map((db) => measureMicroseconds(db, sql, index * RUN_COUNT)),
  );
  const microseconds = connections.map((_, index) => Math.min(...rounds.map((row) => row[index])));
  console.log(JSON.stringify({ name, microseconds }));
}
