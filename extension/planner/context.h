#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "core/common/hash_map.h"
#include "extension/sql/tree.h"
#include "extension/sqlite/catalog.h"
#include "extension/sqlite/collations.h"
#include "extension/sqlite/connection_host.h"
#include "extension/sqlite/functions.h"
#include "extension/sqlite/values.h"

namespace hashagg {

// A function's name and argument count.
using FunctionCall = std::pair<std::string, int>;

// The facts about a connection on which one plan rests. Each is read when it is first needed, and
// all are kept with the plan, which points into `catalog`.
struct Metadata {
  explicit Metadata(sqlite3* db) : catalog(db) {}

  Catalog catalog;
  std::optional<Functions> functions;
  std::optional<HostTraits> traits;
  int encoding = 0;
  HashSet<FunctionCall> authorized_calls;
};

// The planner's view of a connection. For the thread that holds the connection. Methods throw
// FallbackError if SQLite withholds a fact, and SqlError if that is fatal.
class Context {
 public:
  // `own_aggregates` are the names that hashagg registered and the application has not replaced.
  Context(sqlite3* db, Collations& collations, const std::set<std::string>& own_aggregates,
          Arguments arguments);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  sqlite3* db() const { return db_; }
  Catalog& catalog() { return metadata->catalog; }
  Functions& functions();
  const HostTraits& traits();
  int encoding();

  // The budget of the run, if there is one.
  virtual MemoryBudget* GetMemoryBudget() { return nullptr; }

  // Returns the function that `call` resolves to.
  FunctionInfo Describe(const Expr& call);

  // Whether `expr` calls an aggregate, and not as a window function.
  bool IsAggregate(const Expr& expr);

  // Whether the connection's aggregate of this name is the one that hashagg registered.
  bool OwnsAggregate(const std::string& name, int argument_count);

  // Each throws unless the authorizer allows the function. A built-in must also be SQLite's own.
  void RequireAuthorized(const std::string& name, int argument_count);
  void RequireBuiltin(const std::string& name, int argument_count);

  // Checks several calls with one statement, which spares later checks if all are allowed.
  void TryToAuthorize(std::span<const FunctionCall> calls);

  // Returns the table or view that `source` names, or null for a subquery or a CTE.
  const Relation* GetRelation(const TableRef& source);
  const Relation& FindRelation(const std::string& schema, const std::string& name);

  Collations& collations;
  // Only for EXPLAIN, since SQLite may choose a plan by them. No value enters a StatementPlan.
  Arguments arguments;
  ConnectionHost host;
  std::shared_ptr<Metadata> metadata;

 private:
  // Called before the catalog starts a read transaction on `schema`.
  virtual void BeginRead(const std::string& schema) = 0;

  sqlite3* const db_;
  const std::set<std::string>& own_aggregates_;
};

// Returns the function behind a call or an operator.
std::optional<FunctionCall> GetFunctionCall(const Expr& expr);

}  // namespace hashagg
