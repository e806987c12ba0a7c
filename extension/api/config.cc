#include "extension/api/config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <cmath>
#include <cstdlib>
#include <limits>
#include <optional>

#include "extension/api/state_function.h"
#include "extension/sql/names.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/values.h"

namespace hashagg {
namespace {

struct Setting {
  const char* name;
  int64_t min_value;
  int64_t max_value;
  int64_t (*get)(const ConnectionState&);
  void (*set)(Settings&, int64_t);
};

constexpr Setting kSettings[] = {
    {"threads", 1, 256,
     [](const ConnectionState& state) -> int64_t { return state.thread_count(); },
     [](Settings& settings, int64_t value) { settings.thread_count = static_cast<int>(value); }},
    {"memory_limit", 1, std::numeric_limits<ptrdiff_t>::max(),
     [](const ConnectionState& state) { return static_cast<int64_t>(state.memory_limit()); },
     [](Settings& settings, int64_t value) { settings.memory_limit = value; }},
    {"direct_scan", 0, 1,
     [](const ConnectionState& state) -> int64_t { return state.settings.direct_scan ? 1 : 0; },
     [](Settings& settings, int64_t value) { settings.direct_scan = value != 0; }},
    {"min_rows", 0, std::numeric_limits<int64_t>::max(),
     [](const ConnectionState& state) { return state.settings.min_rows; },
     [](Settings& settings, int64_t value) { settings.min_rows = value; }},
    {"log", 0, 1,
     [](const ConnectionState& state) -> int64_t { return state.settings.log ? 1 : 0; },
     [](Settings& settings, int64_t value) { settings.log = value != 0; }},
};

const Setting& FindSetting(sqlite3_value* name) {
  const Value text = ViewValue(name);
  for (const Setting& setting : kSettings) {
    if (text.type == kText && IsSameName(text.bytes(), setting.name)) return setting;
  }
  const auto append_name = [](std::string* out, const Setting& setting) { *out += setting.name; };
  throw SqlError(absl::StrCat("hashagg_config: no such setting: ",
                              text.type == kText ? std::string(text.bytes()) : "(not text)",
                              "; there are ", absl::StrJoin(kSettings, ", ", append_name)));
}

// People write sizes such as 1e9. `subject` names the source of `value` in an error message.
int64_t CheckSettingValue(const Setting& setting, const Value& value, const std::string& subject) {
  constexpr double kTwoTo63 = 0x1p63;
  std::optional<int64_t> number;
  if (value.type == kInteger) number = value.integer();
  if (value.type == kReal && std::abs(value.real()) < kTwoTo63 &&
      std::trunc(value.real()) == value.real())
    number = static_cast<int64_t>(value.real());
  if (!number || *number < setting.min_value || *number > setting.max_value) {
    throw SqlError(absl::StrCat(subject, " must be a whole number from ", setting.min_value, " to ",
                                setting.max_value));
  }
  return *number;
}

// Returns NULL if `text` is not a number.
Value ParseNumber(const char* text) {
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return Value::Integer(integer);
  if (double real = 0; absl::SimpleAtod(text, &real)) return Value::Real(real);
  return Value::Null();
}

void Config(sqlite3_context* context, int count, sqlite3_value** values) {
  TranslateExceptions(context, [&] {
    ConnectionState& state = GetState(sqlite3_user_data(context));
    const Setting& setting = FindSetting(values[0]);
    if (count == 2) {
      sqlite3_value_numeric_type(values[1]);  // Drivers bind numbers as text.
      setting.set(state.settings,
                  CheckSettingValue(setting, ViewValue(values[1]),
                                    absl::StrCat("hashagg_config: ", setting.name)));
    }
    sqlite3_result_int64(context, setting.get(state));
  });
}

}  // namespace

Settings ReadEnvironmentSettings() {
  Settings settings;
  for (const Setting& setting : kSettings) {
    const std::string variable = "HASHAGG_" + absl::AsciiStrToUpper(setting.name);
    const char* text = std::getenv(variable.c_str());
    if (text == nullptr || *text == '\0') continue;
    setting.set(settings, CheckSettingValue(setting, ParseNumber(text),
                                            absl::StrCat("hashagg: ", variable, "=", text)));
  }
  return settings;
}

void RegisterConfig(const StateHandle& state) {
  for (const int count : {1, 2})
    RegisterStateFunction(state, "hashagg_config", count, state->library->Bind<Config>());
}

}  // namespace hashagg
