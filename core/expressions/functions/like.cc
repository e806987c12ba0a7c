// like(pattern, value [, escape]) and glob(pattern, value).
#include "core/expressions/characters.h"
#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"
#include "core/expressions/pattern.h"

namespace hashagg {
namespace {

class Like final : public ScalarFunction {
 public:
  Like(const CallSite& site, char escape)
      : glob_(site.name == "glob"),
        ignores_case_(site.name == "like"),
        escape_(escape),
        host_(site.host) {
    if (site.arguments[0]) constant_ = Compile(*site.arguments[0]);
  }

  Vector Evaluate(const Invocation& call) const override {
    return MapValues<2>(call, [this, &arena = call.arena](const Value& pattern,
                                                          const Value& value) {
      return constant_ ? Match(*constant_, value, arena) : CompileAndMatch(pattern, value, arena);
    });
  }

 private:
  std::optional<Pattern> Compile(const Value& pattern) const {
    if (pattern.type != kText || pattern.size > host_.max_like_pattern) return std::nullopt;
    return glob_ ? Pattern::Glob(pattern.bytes())
                 : Pattern::Like(pattern.bytes(), escape_, ignores_case_);
  }

  Value Match(const Pattern& pattern, const Value& value, Arena& arena) const {
    if (value.type == kBlob && !host_.like_matches_blobs) return Value::Integer(0);
    const Value text = ToText(value, arena);
    if (text.type != kText) return text;
    const std::optional<bool> matches = pattern.Matches(text.bytes());
    return matches ? Value::Integer(*matches) : Value::Deferred();
  }

  [[gnu::noinline]] Value CompileAndMatch(const Value& pattern, const Value& value,
                                          Arena& arena) const {
    if (pattern.type == kNull && value.type != kBlob) return pattern;
    const std::optional<Pattern> compiled = Compile(pattern);
    return compiled ? Match(*compiled, value, arena) : Value::Deferred();
  }

  bool glob_;
  bool ignores_case_;
  char escape_;
  HostTraits host_;
  std::optional<Pattern> constant_;
};

}  // namespace

FunctionPtr MakeLike(const CallSite& site) {
  if (site.arguments.size() == 2) return std::make_unique<Like>(site, '\0');
  const std::optional<std::string_view> escape = GetConstantText(site, 2);
  if (!escape || escape->size() != 1 || !IsPlainAscii(*escape)) return nullptr;
  return std::make_unique<Like>(site, escape->front());
}

}  // namespace hashagg
