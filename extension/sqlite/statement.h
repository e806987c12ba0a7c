#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/common/value.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/values.h"

namespace hashagg {

// A prepared statement. Failures throw SqlError.
class Statement {
 public:
  // Prepares the first statement of `sql`. The text after it goes to `*rest`.
  Statement(sqlite3* db, std::string_view sql, std::string_view* rest = nullptr);

  // Parameters count from 1. Bytes are copied.
  void Bind(int index, const Value& value) { Bind(index, value, SQLITE_TRANSIENT); }
  // Does not copy the bytes, which must stay valid until the parameter is bound again or cleared.
  void BindView(int index, const Value& value) { Bind(index, value, SQLITE_STATIC); }
  // Binds those of `arguments` that the statement has room for.
  void Bind(const Arguments& arguments);

  // Whether there is a row.
  bool Step();
  void Reset() { sqlite3_reset(get()); }

  // Columns count from 0. Views are valid until the next step.
  int column_count() const { return sqlite3_column_count(get()); }
  std::string ColumnName(int column) const;
  Value Column(int column) const { return ViewValue(sqlite3_column_value(get(), column)); }
  int64_t Integer(int column) const { return sqlite3_column_int64(get(), column); }
  // Empty for NULL.
  std::string_view Text(int column) const;

  sqlite3_stmt* get() const { return statement_.get(); }

 private:
  struct Finalizer {
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  void Bind(int index, const Value& value, sqlite3_destructor_type destructor);
  void Check(int code) const;

  sqlite3* db_;
  std::unique_ptr<sqlite3_stmt, Finalizer> statement_;
};

// The first column of the first row of `sql`, such as a pragma's value. Empty if there is no row.
std::string QueryText(sqlite3* db, std::string_view sql);

}  // namespace hashagg
