/* hashagg, for an application that links it: exact, fast GROUP BY for SQLite. */
#ifndef HASHAGG_H
#define HASHAGG_H

#ifdef __cplusplus
extern "C" {
#endif

struct sqlite3;
struct sqlite3_api_routines;
struct sqlite3_stmt;

/*
 * A replacement for sqlite3_prepare_v3(), with the same arguments and result codes. A query that
 * gains from hashagg, or that has grouping sets, is prepared in its rewritten form. That has the
 * same columns, parameters, rows and errors. Adds hashagg to the connection if necessary.
 */
int hashagg_prepare(struct sqlite3* db, const char* sql, int sql_size, unsigned int flags,
                    struct sqlite3_stmt** statement, const char** tail);

/*
 * Adds hashagg to one connection, and returns an SQLite result code:
 *
 *     sqlite3_hashagg_init(db, &message, NULL);
 *
 * On failure `*message` may say why; free it with sqlite3_free(). `message` may be NULL.
 * To add hashagg to every connection that is opened from now on:
 *
 *     sqlite3_auto_extension((void (*)(void))sqlite3_hashagg_init);
 */
int sqlite3_hashagg_init(struct sqlite3* db, char** message,
                         const struct sqlite3_api_routines* api);

#ifdef __cplusplus
}
#endif

#endif
