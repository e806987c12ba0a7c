// Generates random expressions.
#pragma once

#include <string>
#include <vector>

#include "tests/fuzz/grammar.h"
#include "tests/fuzz/random_source.h"
#include "tests/fuzz/values.h"

namespace hashagg::fuzz {

// An expression, or the name of a column.
struct Term {
  std::string sql;
  Kind kind = Kind::kAny;
  bool has_affinity = false;
};

// What an expression may refer to. Never empty.
using Scope = std::vector<Term>;

std::string JoinTerms(const Scope& terms);

// A literal between these marks is to become a parameter, once the whole query is known.
inline constexpr char kParameterMark = '\1';

class ExpressionGenerator {
 public:
  struct Options {
    bool parameters = false;
    bool subqueries = false;
  };

  // Keeps references to `random` and `grammar`.
  ExpressionGenerator(RandomSource& random, const Grammar& grammar, Options options)
      : random_(random), grammar_(grammar), options_(options) {}

  // A column, or with a chance of `computed` percent an expression over columns.
  Term GenerateValue(const Scope& scope, size_t computed);
  std::string GenerateCondition(const Scope& scope);
  Term GenerateAggregate(const Scope& scope);
  Term GenerateWindow(const Scope& scope);

  // Fills the placeholders of a form (see grammar.h).
  std::string FillForm(const std::string& form, const Scope& scope, int depth = 0);

 private:
  std::string FillPlaceholder(char placeholder, const Scope& scope, int depth);
  std::string GenerateOperand(Kind kind, const Scope& scope, int depth);
  std::string GenerateLeaf(Kind kind, const Scope& scope);
  std::string GenerateConstant(const std::string& literal);

  RandomSource& random_;
  const Grammar& grammar_;
  Options options_;
};

}  // namespace hashagg::fuzz
