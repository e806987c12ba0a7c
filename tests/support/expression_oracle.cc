#include "tests/support/expression_oracle.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <optional>

#include "core/common/fallback.h"
#include "extension/runtime/expression_compiler.h"
#include "extension/sql/parser.h"
#include "extension/sql/printer.h"
#include "extension/sql/resolve.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/connection_host.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/traits.h"

namespace hashagg::test {
namespace {

using Indexes = std::vector<size_t>;

std::vector<Row> ReadAll(Statement& statement, Arena& arena) {
  std::vector<Row> rows;
  while (statement.Step()) {
    Row& row = rows.emplace_back();
    for (int i = 0; i < statement.column_count(); ++i)
      row.push_back(arena.CopyValue(statement.Column(i)));
  }
  return rows;
}

std::string Describe(const std::vector<Row>& rows) {
  std::string text;
  for (const Row& row : rows) {
    for (const Value& value : row) {
      if (value.is(kStrings))
        absl::StrAppend(&text, "'", absl::CEscape(std::string(value.bytes())), "'");
      if (value.is(kNumbers)) absl::StrAppend(&text, value.number(), "=", absl::Hex(value.bits));
      absl::StrAppend(&text, ":", static_cast<int>(value.type), " ");
    }
  }
  return text;
}

class CountingHost : public ConnectionHost {
 public:
  using ConnectionHost::ConnectionHost;

  void EvaluateDeferred(std::string_view function, std::span<const Vector> arguments,
                        std::span<Value> results, Arena& arena) override {
    for (const Value& result : results) deferred += result.is(kDeferred);
    ConnectionHost::EvaluateDeferred(function, arguments, results, arena);
  }

  size_t deferred = 0;
};

class TableScope : public ExpressionCompiler::Scope {
 public:
  TableScope(sqlite3* db, const Query& query, Program& program)
      : db_(db), printer_(query), program_(program) {}

  std::optional<Operand> Leaf(const Expr& expr) override {
    if (expr.kind != Expr::kName) return std::nullopt;
    const char* type = nullptr;
    const char* collation = nullptr;
    sqlite3_table_column_metadata(db_, "main", "t", expr.name.c_str(), &type, &collation, nullptr,
                                  nullptr, nullptr);
    const ExprType column = {GetDeclaredAffinity(type ? type : ""), collation};
    if (!expr.name.starts_with("generated"))
      return Operand{program_.Input(expr.binding.index), column};
    return ExpressionCompiler(program_, *this, {})
        .ApplyAffinity({program_.Input(0), column}, column.affinity);
  }

  bool IsConstant(const Expr& expr) override {
    bool constant = true;
    Walk(expr, [&](const Expr& part) {
      return constant &=
             part.binding.kind != Binding::kColumn && part.binding.kind != Binding::kAlias;
    });
    return constant;
  }

  Value Evaluate(const Expr& expr) override {
    Statement statement(db_, "SELECT " + printer_.Print(expr));
    return ReadAll(statement, arena_)[0][0];
  }

  // JSON was an extension before 3.38, but its functions behave the same.
  FunctionOrigin ResolveFunction(const std::string&, int) override { return kBuiltinFunction; }
  bool AllowsHostCalls() const override { return true; }
  bool MayHaveSubtype(const Expr&) override { return false; }
  bool IsLikeCaseSensitive() override { return QueryText(db_, "SELECT 'a' LIKE 'A'") == "0"; }
  Collation RequireCollation(const std::string& name) override {
    return *FindBuiltinCollation(name);
  }

 private:
  sqlite3* db_;
  Printer printer_;
  Program& program_;
  Arena arena_;
};

Program Compile(sqlite3* db, const std::string& sql) {
  Query query = Parse(sql);
  Resolve(query, [&](const TableRef&) {
    const Statement all(db, "SELECT * FROM t");
    std::vector<SourceColumn> columns(all.column_count());
    for (int i = 0; i < all.column_count(); ++i) columns[i].name = all.ColumnName(i);
    return columns;
  });
  Program program;
  TableScope scope(db, query, program);
  ExpressionCompiler compiler(program, scope, GetTraits(db));
  const SelectCore& core = *query.select->cores[0];
  for (const Expr* term : SplitConjuncts(core.where.get()))
    program.AddFilter(compiler.CompileCondition(*term));
  for (const ResultColumn& result : core.results)
    program.AddOutput(compiler.Compile(*result.expr).node);
  return program;
}

// One query's results, both ways.
class QueryComparison {
 public:
  QueryComparison(sqlite3* db, const std::string& sql, const std::vector<Row>& table)
      : table_(table), program_(Compile(db, sql)), host_(db), evaluator_(program_, host_) {
    Statement native(db, sql + " AND rowid = ?");
    for (size_t row = 0; row < table.size(); ++row) {
      native.Reset();
      native.Bind(1, Value::Integer(static_cast<int64_t>(row) + 1));
      try {
        expected_.emplace_back(ReadAll(native, arena_));
      } catch (const SqlError&) {
        expected_.emplace_back();
      }
    }
  }

  ComparisonResult CompareAll() {
    Indexes sound;
    for (size_t row = 0; row < table_.size(); ++row) {
      const OptionalRows actual = Run({row});
      if (!actual && expected_[row]) {
        ++comparison_.wasted_errors;
      } else if (!AreEqual(actual, expected_[row])) {
        return {absl::StrCat("row ", Describe({table_[row]}), "gives ",
                             actual ? Describe(*actual) : "error ", "for ",
                             expected_[row] ? Describe(*expected_[row]) : "error")};
      }
      if (actual) sound.push_back(row);
    }
    host_.deferred = 0;
    CheckBatch(sound);
    comparison_.deferred = host_.deferred;
    for (const Type null_as : {kInteger, kReal}) CheckByType(sound, null_as);
    return comparison_;
  }

 private:
  using OptionalRows = std::optional<std::vector<Row>>;  // Nothing for an error.

  static bool AreEqual(const OptionalRows& a, const OptionalRows& b) {
    if (!a || !b) return !a && !b;
    return std::equal(a->begin(), a->end(), b->begin(), b->end(), [](const Row& x, const Row& y) {
      return std::equal(x.begin(), x.end(), y.begin(), y.end(), AreIdentical);
    });
  }

  OptionalRows Run(const Indexes& rows) {
    std::vector<Row> columns(table_[0].size());
    Batch input{rows.size(), std::vector<Vector>(columns.size())};
    for (size_t i = 0; i < columns.size(); ++i) {
      for (const size_t row : rows)
        input.columns[i].types |= columns[i].emplace_back(table_[row][i]).type;
      input.columns[i].values = columns[i].data();
    }
    try {
      return Copy(evaluator_.Run(input));
    } catch (const SqlError&) {
      return std::nullopt;
    }
  }

  std::vector<Row> Copy(const Batch& batch) {
    std::vector<Row> rows(batch.row_count);
    for (const Vector& column : batch.columns) {
      for (size_t row = 0; row < batch.row_count; ++row) {
        if (!column[row].is(column.types))
          comparison_.difference = "a vector omits one of its types";
        rows[row].push_back(arena_.CopyValue(column[row]));
      }
    }
    return rows;
  }

  void CheckBatch(const Indexes& rows) {
    std::vector<Row> expected;
    for (const size_t row : rows)
      expected.insert(expected.end(), expected_[row]->begin(), expected_[row]->end());
    if (!AreEqual(Run(rows), expected)) {
      comparison_.difference = "a batch differs, from row " + Describe({table_[rows[0]]});
    }
  }

  void CheckByType(const Indexes& rows, Type null_as) {
    std::map<std::vector<Type>, Indexes> batches;
    for (const size_t row : rows) {
      std::vector<Type> types;
      for (const Value& value : table_[row])
        types.push_back(value.is(kNull) ? null_as : value.type);
      batches[types].push_back(row);
    }
    for (const auto& batch : batches) CheckBatch(batch.second);
  }

  const std::vector<Row>& table_;
  Program program_;
  CountingHost host_;
  Evaluator evaluator_;
  Arena arena_;
  std::vector<OptionalRows> expected_;
  ComparisonResult comparison_;
};

}  // namespace

ExpressionOracle::ExpressionOracle(const std::vector<std::string>& columns,
                                   const std::vector<Row>& rows) {
  database_.Execute("CREATE TABLE t(" + absl::StrJoin(columns, ", ") + ")");
  const std::vector<std::string> parameters(rows[0].size(), "?");
  Statement insert(database_.get(),
                   "INSERT INTO t VALUES (" + absl::StrJoin(parameters, ", ") + ")");
  for (const Row& row : rows) {
    int index = 0;
    for (const Value& value : row) insert.Bind(++index, value);
    insert.Step();
    insert.Reset();
  }
  Statement all(database_.get(), "SELECT * FROM t");
  rows_ = ReadAll(all, arena_);
}

ComparisonResult ExpressionOracle::Check(const std::string& results, const std::string& condition) {
  try {
    const std::string sql = absl::StrCat("SELECT ", results, " FROM t WHERE (", condition, ")");
    return QueryComparison(database_.get(), sql, rows_).CompareAll();
  } catch (const FallbackError& error) {
    return {.fallback_message = error.what()};
  }
}

}  // namespace hashagg::test
