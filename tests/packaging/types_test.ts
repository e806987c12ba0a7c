import { accelerate, getLoadablePath, load } from "sqlite-hashagg";

const path: string = getLoadablePath();
load({ loadExtension: (file: string) => file === path });
// @ts-expect-error: a string is not a Connection.
load(path);

const connection = { loadExtension: (file: string) => file, prepare: (sql: string) => sql.length };
export const length: number = accelerate(connection).prepare("SELECT 1");
// @ts-expect-error: it has no prepare method.
accelerate({ loadExtension: connection.loadExtension });
