// Reduces a failure to a few lines.
#pragma once

#include <string>

#include "tests/fuzz/runner.h"

namespace hashagg::fuzz {

// Prunes the database and the fuzz case recorded on `choices` for as long as the case fails in the
// same way. Returns the difference as a comment, then a script for the shell.
std::string Shrink(const Grammar& grammar, const FuzzCaseOptions& options, const Schema& schema,
                   const ChoiceTree& choices, const Outcome& failure);

}  // namespace hashagg::fuzz
