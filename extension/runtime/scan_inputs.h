#pragma once

#include <memory>
#include <string>

#include "core/common/hash_map.h"
#include "core/operators/row_store.h"
#include "extension/runtime/run_context.h"
#include "extension/snapshot/snapshot_reader.h"

namespace hashagg {

// What the direct alternatives of one scan read: the pages of databases, and the results of
// statements. Each is opened once. Methods throw FallbackError, or SqlError if a statement fails.
class ScanInputs {
 public:
  // Without `prepare` no statement runs, and each has no rows.
  ScanInputs(RunContext& context, Preparer prepare)
      : context_(context), prepare_(std::move(prepare)) {}

  const PageReader& OpenPages(const std::string& schema);
  const RowStore& FetchRows(const std::string& sql);

  // Throws if a database has changed since its pages were opened.
  void VerifyPages() const;

  bool runs_statements() const { return prepare_ != nullptr; }
  RunContext& context() const { return context_; }

 private:
  RunContext& context_;
  const Preparer prepare_;
  HashMap<std::string, std::unique_ptr<SnapshotReader>> pages_by_schema_;
  HashMap<std::string, RowStore> rows_by_sql_;
};

}  // namespace hashagg
