#include "extension/runtime/run_log.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <cstdio>
#include <exception>
#include <format>
#include <string>
#include <utility>
#include <vector>

#include "extension/runtime/json_text.h"

namespace hashagg {
namespace {

// The message of an error may quote a bound value, so only its code is logged.
std::string DescribeFallback(FallbackCode code, const std::string& reason) {
  const std::string name(GetFallbackCodes()[std::to_underlying(code)].name);
  const bool is_error = code == FallbackCode::kQueryError ||
                        code == FallbackCode::kExpressionError ||
                        code == FallbackCode::kAggregateError;
  return is_error ? name : absl::StrCat(name, ": ", reason);
}

}  // namespace

void LogRun(std::span<const Report> reports, double ms, std::string_view sql) noexcept {
  try {
    std::vector<std::string> paths;
    std::vector<std::string> reasons;
    for (const Report& report : reports) {
      paths.emplace_back(GetPathName(report.path));
      if (report.code) reasons.push_back(DescribeFallback(*report.code, report.reason));
    }
    std::string line =
        std::format("hashagg: path={} ms={:.3f} reason=", absl::StrJoin(paths, "+"), ms);
    AppendJson(Value::Text(absl::StrJoin(reasons, " ")), line);
    line += " sql=";
    AppendJson(Value::Text(sql), line);
    line += '\n';
    std::fputs(line.c_str(), stderr);
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace hashagg
