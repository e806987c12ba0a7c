/** A connection that can load extensions, such as one of node:sqlite or better-sqlite3. */
export interface Connection {
  loadExtension(path: string): unknown;
}

/** The path of the extension, for a driver's own way of loading it. */
export function getLoadablePath(): string;

/** Adds hashagg to the connection. */
export function load(db: Connection): void;

/**
 * Loads hashagg, and makes `db.prepare` run large groupings through it. Returns `db`.
 * Statements keep their columns, parameters, rows and errors.
 */
export function accelerate<Database extends Connection & { prepare(sql: string): unknown }>(
  db: Database,
): Database;
