#include "extension/sqlite/statement.h"

#include <algorithm>
#include <climits>

#include "extension/sqlite/error.h"

namespace hashagg {

Statement::Statement(sqlite3* db, std::string_view sql, std::string_view* rest) : db_(db) {
  if (sql.size() > INT_MAX) throw SqlError("statement too long", SQLITE_TOOBIG);
  sqlite3_stmt* statement = nullptr;
  const char* tail = nullptr;
  Check(sqlite3_prepare_v2(db, sql.empty() ? "" : sql.data(), static_cast<int>(sql.size()),
                           &statement, &tail));
  statement_.reset(statement);
  if (statement == nullptr) throw SqlError("hashagg: the query is empty");
  if (rest != nullptr) *rest = sql.substr(tail - sql.data());
}

void Statement::Check(int code) const {
  if (code != SQLITE_OK) throw SqlError::From(db_);
}

void Statement::Bind(int index, const Value& value, sqlite3_destructor_type destructor) {
  const char* bytes = value.size == 0 ? "" : value.data();
  if (value.type == kInteger) {
    Check(sqlite3_bind_int64(get(), index, value.integer()));
  } else if (value.type == kReal) {
    Check(sqlite3_bind_double(get(), index, value.real()));
  } else if (value.type == kText) {
    Check(sqlite3_bind_text64(get(), index, bytes, value.size, destructor, SQLITE_UTF8));
  } else if (value.type == kBlob) {
    Check(sqlite3_bind_blob64(get(), index, bytes, value.size, destructor));
  } else {
    Check(sqlite3_bind_null(get(), index));
  }
}

void Statement::Bind(const Arguments& arguments) {
  const int count =
      std::min(static_cast<int>(arguments.size()), sqlite3_bind_parameter_count(get()));
  for (int i = 0; i < count; ++i) {
    if (arguments[i] != nullptr) Check(sqlite3_bind_value(get(), i + 1, arguments[i].get()));
  }
}

bool Statement::Step() {
  const int code = sqlite3_step(get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) Check(code);
  return code == SQLITE_ROW;
}

std::string Statement::ColumnName(int column) const {
  const char* name = sqlite3_column_name(get(), column);
  if (name == nullptr) throw std::bad_alloc();
  return name;
}

std::string_view Statement::Text(int column) const {
  sqlite3_value* value = sqlite3_column_value(get(), column);
  return sqlite3_value_type(value) == SQLITE_NULL ? "" : GetText(value);
}

std::string QueryText(sqlite3* db, std::string_view sql) {
  Statement statement(db, sql);
  return statement.Step() ? std::string(statement.Text(0)) : std::string();
}

}  // namespace hashagg
